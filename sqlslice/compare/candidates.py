"""Learns the slices that may have changed from one period to the next.

First come the slices with a high error, and those whose share of the rows moved. The periods are compared
within these strata, so a slice whose error rose only through its own mix does not count as worse.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend
from sqlslice.backends.moments import Cells, read_cells
from sqlslice.compare.periods import Periods, following_time
from sqlslice.features.wording import word_table
from sqlslice.learning.learner import Effort, learn
from sqlslice.learning.space import rule_length, spaces_of
from sqlslice.measures.losses import Loss
from sqlslice.measures.measure import Measure
from sqlslice.measures.score import Scorer
from sqlslice.options import SearchOptions
from sqlslice.storage.dataset import Dataset

# A change is a far smaller part of all variation than a high error is, so size counts for less than usual.
_ALPHA = 0.995

# What learning saw of a slice: how its periods differ, only its later errors, or its errors without periods.
PickedBy = Literal["difference", "later", "pooled"]


@dataclass
class Candidate:
    description: str
    where: str
    log_hypotheses: float  # the logarithm of how many slices could have been picked in its place
    picked_by: PickedBy = "difference"
    inside: Array = field(init=False)  # marks the sample's cells
    figures: dict[str, float] = field(init=False)
    p_value: float = 1


@dataclass
class _Scratch(Dataset):
    """The stored table's columns, with bins of their own and any measure."""

    asked: Measure = field(default_factory=lambda: Measure("0::DOUBLE"))

    @property
    def measure(self) -> Measure:
        return self.asked

    def bin(self, rows: Backend, measure: Measure, others: Sequence[Loss] = (), counted: bool = True) -> None:
        """Once for all the measures that `learn` will be given."""
        self.asked, self.other_losses = measure, others
        self.start_afresh(rows, counted)

    def learn(
        self, rows: Backend, measure: Measure, options: SearchOptions, picked_by: PickedBy
    ) -> list[Candidate]:
        """The slices in which the measure is high."""
        # The later rows show the faintest changes, so only they get the full search for seeds.
        effort = Effort() if picked_by == "later" else Effort(seed_level=2, keeps_seeds=False)
        scorer = Scorer(options, self.table_of(rows, measure))
        predicates, learned = learn(self.features, scorer, self.runner(rows), False, effort)
        words, spaces = word_table(self.features, predicates.listed), spaces_of(self.features)
        depth = options.depth or len(spaces)
        return [
            Candidate(
                " AND ".join(words["description"][list(part)]),
                " AND ".join(words["where"][list(part)]),
                # Each is tested twice: for its error and for its share.
                math.log(2) + rule_length(tuple(predicates[own] for own in part), spaces, depth),
                picked_by,
            )
            for part in learned.slices
        ]


def learn_candidates(
    dataset: Dataset,
    rows: Backend,
    later_rows: Backend,
    measure: Measure,
    periods: Periods,
    options: SearchOptions,
) -> tuple[list[Candidate], list[Candidate], list[str]]:
    """The slices that serve as strata, those in which the later errors seem higher, and notes."""
    scratch, notes = _scratch(dataset, rows, periods)
    if not scratch.features:
        return [], [], notes
    options = replace(options, alpha=_ALPHA)
    large = replace(options, min_support=options.support(len(rows)))  # smaller slices hardly shift the mix
    mass, later = measure.mass or "1::DOUBLE", f"{periods.later}::DOUBLE"
    shares = [Loss(None, f"{side} * {mass}", mass=measure.mass) for side in (later, f"(1 - {later})")]
    scratch.bin(rows, measure, shares)
    strata = [each for share in shares for each in scratch.learn(rows, share.measure, large, "difference")]
    strata += scratch.learn(rows, measure, large, "pooled")

    covariance = _covariance(rows, measure, periods, [each.where for each in strata])
    scratch.bin(rows, covariance)
    suspects = scratch.learn(rows, covariance, options, "difference")
    # Where errors were ordinary before, a rise stands out twice as clearly against the other later rows.
    scratch.bin(later_rows, measure, counted=False)
    return strata, suspects + scratch.learn(later_rows, measure, options, "later"), notes


def _scratch(dataset: Dataset, rows: Backend, periods: Periods) -> tuple[_Scratch, list[str]]:
    """With the features that both periods can be sliced on, and a note on the others."""
    options = replace(dataset.options, group=False, expressions=vars(dataset.options)["expressions"])
    scratch = _Scratch(options, dataset.types, dataset.loss, dataset.features, [])
    scratch.refit(rows)
    left_out = following_time(scratch.features, rows, periods)
    scratch.features = [each for each in scratch.features if each.name not in {own.name for own in left_out}]
    names = [repr(each.name) for each in left_out if each.use != "learning" and each.name != options.time]
    return scratch, [f"Left out, because their values follow the time: {', '.join(names)}."] * bool(names)


def _covariance(rows: Backend, measure: Measure, periods: Periods, strata: Sequence[str]) -> Measure:
    """In any slice its mean is 0, unless errors go with the period in a way that no stratum explains."""
    cells = read_cells(rows, measure, strata, {"later": periods.later})
    expected_period, expected_error = (
        _additive_fit(cells, strata, total)
        for total in (pl.col("later") * pl.col("mass"), pl.col("error_sum"))
    )
    residual = f"({measure.error} - {expected_error} * {measure.mass or 1})"
    return Measure(f"({periods.later}::DOUBLE - {expected_period}) * {residual}", measure.mass, signed=True)


def _additive_fit(cells: Cells, conditions: Sequence[str], total: pl.Expr) -> str:
    """The SQL of a least-squares fit to a total per unit of mass, with a term for each condition."""
    design = np.vstack([np.ones(len(cells.frame)), cells.inside])
    weighted, totals = (
        design * cells.frame["mass"].to_numpy(),
        cells.frame.select(total).to_series().to_numpy(),
    )
    terms = np.linalg.lstsq(weighted @ design.T, design @ totals, rcond=1e-10)[0].round(6)
    sums = (f"if({own}, {term:f}::DOUBLE, 0)" for own, term in zip(["true", *conditions], terms, strict=True))
    return f"({' + '.join(sums)})"
