"""Decides which candidate slices got worse from one period to the next, and which only grew or shrank."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sqlslice.compare.candidates import Candidate
from sqlslice.compare.two_periods import Sample
from sqlslice.measures.significance import LEVEL

# An error or a share must differ by this much of itself to matter, however many rows show it.
_LEAST_CHANGE = 0.05
# Below this p-value, the rows outside a slice got worse too.
_REST_LEVEL = 0.001
# A slice's rise is corrected for at least so many tests, or for all slices as short as it if they are fewer.
_LEAST_HYPOTHESES = 500


def risen(sample: Sample, candidates: Sequence[Candidate], whole: Candidate) -> list[Candidate]:
    """Those whose own error rose, with their p-values.

    The clearest goes first, and the others must show a rise in the rows that it leaves. All rows come last.
    """
    found, free = [], np.ones_like(whole.inside)
    overall = sample.rise(free)
    variance = max(overall.variance, 1e-100) / max(overall.weight, 1e-100)

    def log_p_value(candidate: Candidate, grouped: bool = False) -> float:
        chosen = candidate.inside & free
        own, rest = sample.rise(chosen), sample.rise(free & ~chosen)
        if candidate.figures["rate_effect"] <= 0 or own.amount < _LEAST_CHANGE * sample.typical(chosen):
            return math.inf
        if rest.log_p_value() < math.log(_REST_LEVEL):  # if all errors rose, then so did every slice's
            own = own.beyond(rest)
        return _corrected(own.log_p_value(grouped), candidate, own.later_share)

    def misfit(candidate: Candidate) -> float:
        # With one variance for all, so that steady rows around a change do not come for free.
        own = sample.rise(candidate.inside & free)
        return candidate.log_hypotheses - own.excess * own.amount / variance / 2

    for waiting, level in ((list(candidates), 1), ([whole], LEVEL)):
        while passing := [each for each in waiting if log_p_value(each) < math.log(level)]:
            best = min(passing, key=misfit)
            best.p_value = math.exp(min(log_p_value(best, grouped=True), 0))
            found.append(best)
            waiting, free = [each for each in waiting if each is not best], free & ~best.inside
    return found


def _corrected(log_p_value: float, candidate: Candidate, later_share: float) -> float:
    """The logarithm of a rise's p-value, allowing for the choice of the slice.

    The choice can only have exploited the noise that it saw, which is a share `seen` of the rise's variance.
    That part may be as large as the largest of all hypotheses; the remainder must be unlikely by itself.
    """
    evidence, choices = -log_p_value, candidate.log_hypotheses
    seen = {"difference": 1, "later": 1 - later_share, "pooled": 0}[candidate.picked_by]
    if seen == 1 or evidence * seen >= choices:
        return choices - evidence
    remainder = max(math.sqrt(evidence) - math.sqrt(choices * seen), 0) ** 2 / (1 - seen)
    return max(-remainder, min(choices, math.log(_LEAST_HYPOTHESES)) - evidence)


def shifted(sample: Sample, candidates: Sequence[Candidate], worse: Sequence[Candidate]) -> list[Candidate]:
    """Those with a high error that grew and those with a low one that shrank, unless they are `worse` too.

    The largest effect goes first, and the others must have moved among the rows that it leaves.
    """
    found, size = [], sample.sums["size"]
    everywhere = free = np.ones(len(size), bool)
    for candidate in sorted(candidates, key=lambda each: -each.figures["mix_effect"]):
        inside, before, after = (
            candidate.inside,
            *(candidate.figures[f"share_{end}"] for end in ("before", "after")),
        )
        if (
            candidate.figures["mix_effect"] <= 0
            or abs(after - before) < _LEAST_CHANGE * before
            or any(2 * size @ (inside & each.inside) >= size @ (inside | each.inside) for each in worse)
        ):
            continue
        grown = inside == (after > before)
        # With the rows that grew in place of the later period, the test tells whether their error is higher.
        contrast = replace(sample, later=grown, strata=np.zeros_like(sample.strata), groups=[])
        growth = sample.membership(grown).rise(free)
        if max(
            contrast.rise(everywhere).log_p_value(), growth.log_p_value() + candidate.log_hypotheses
        ) < math.log(LEVEL):
            candidate.p_value = math.exp(min(growth.log_p_value(grouped=True) + candidate.log_hypotheses, 0))
            found.append(candidate)
            free = free & ~inside
    return found
