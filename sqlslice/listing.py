"""Turns what a search found into a Result: figures in the user's units, words and notes."""

import math
from dataclasses import fields

import numpy as np
import polars as pl

from sqlslice.arrays import Array
from sqlslice.errors import option_name
from sqlslice.findings import Findings
from sqlslice.learning.evidence import count_fixed, count_learned
from sqlslice.measures import significance
from sqlslice.measures.score import MIN_SCORE, TOLERANCE, Scorer
from sqlslice.measures.sums import Sums
from sqlslice.result import Result
from sqlslice.search.levels import LevelStats
from sqlslice.search.slices import as_rows
from sqlslice.storage.dataset import Dataset

# A slice that is too small to score gets a note if its lift is this many times that of any listed one. A
# learned slice gets one if its lift is this high at all.
_MUCH_WORSE = 1.5


def as_result(findings: Findings, dataset: Dataset, notes: list[str], approximate: bool) -> Result:
    ranked, details, scorer = findings.ranked, findings.details, findings.ranked.scorer
    words = dataset.words()
    contributions = _contributions(findings, words)
    slices = _slices(findings, contributions)
    notes = [*dataset.notes, *notes, *findings.notes, *ranked.notes, *findings.evidence.notes]
    if approximate:
        notes.append(
            "The list is approximate: slices that were never evaluated stayed so. The next find or update "
            "is exact again."
        )
    if not ranked.listed:
        notes += [*(dataset.empty_notes or []), _why_empty(scorer)]
    complete = ranked.exact_level >= scorer.depth(len(dataset.features))
    return Result(
        slices=slices,
        rows=scorer.rows,
        error_mean=float(scorer.summands.mean(scorer.mean)),
        exact=not (approximate or ranked.went_deeper),
        exact_level=1 if approximate else (complete and scorer.options.depth) or ranked.exact_level,
        pruning=_pruning(ranked.stats),
        notes=notes + _hidden_slice(findings, dataset, max([1, *slices["lift"]])),
        contributions=contributions,
        predicates=words.filter(findings.combined),
        error_share=int(details.covered.magnitude[0]) / max(int(scorer.table.sums.magnitude[0]), 1),
        column_types=dataset.feature_types,
        feature_columns=dataset.feature_columns,
        loss=dataset.loss,
    )


def _slices(findings: Findings, contributions: pl.DataFrame) -> pl.DataFrame:
    scorer, details, evidence = findings.ranked.scorer, findings.details, findings.evidence
    sums, summands, levels = details.sums, scorer.summands, list(map(len, findings.ranked.listed))
    low, high = significance.intervals(
        sums, scorer, evidence.log_hypotheses, evidence.design_effects, details.reported
    )

    def joined(name: str) -> pl.Series:
        parts = iter(contributions[name].to_list())
        return pl.Series(
            [" AND ".join(next(parts) for _ in range(level)) for level in levels], dtype=pl.String
        )

    def reported(name: str) -> Array:
        return summands.value(name, details.reported.named(name))

    means = {
        name: reported(f"{name}_total") / (reported(f"{name}_weight") if weight else sums.size)
        for name, _, weight in summands.measure.means
    }
    means.setdefault("loss_mean", summands.mean(sums.error / sums.mass))

    return pl.DataFrame(
        {
            "rank": np.arange(1, len(levels) + 1),
            "description": joined("description"),
            "level": np.array(levels, np.int64),
            "size": sums.size,
            "error_sum": summands.value("error", sums.error),
            "error_mean": summands.mean(sums.error / sums.mass),
            "error_max": np.array(details.max_errors, float),
            "lift": scorer.lift(sums.mass, sums.error),
            "score": scorer.best_score(sums),
            "ci_low": summands.mean(low),
            "ci_high": summands.mean(high),
            "p_value": evidence.p_values,
            "significant": evidence.p_values <= significance.LEVEL,
            **means,
            "where": joined("where"),
        }
    )


def _contributions(findings: Findings, words: pl.DataFrame) -> pl.DataFrame:
    listed, parents = findings.ranked.listed, findings.details.parents
    ranks = np.array([rank for rank, part in enumerate(listed, 1) for _ in part], np.int64)
    own = words[np.array([number for part in listed for number in part], np.int64)]
    lifts = findings.ranked.scorer.lift(parents.mass, parents.error)
    return pl.DataFrame({"rank": ranks, **own.to_dict(), "size_without": parents.size, "lift_without": lifts})


def _pruning(stats: list[LevelStats]) -> pl.DataFrame:
    """A row for each level, with the totals of all searches that the run made."""
    levels = sorted({row.level for row in stats})
    totals = {
        column.name: np.array(
            [sum(getattr(row, column.name) for row in stats if row.level == level) for level in levels],
            float if column.name == "seconds" else np.int64,
        )
        for column in fields(LevelStats)
    }
    return pl.DataFrame(totals | {"level": np.array(levels, np.int64)})


def _why_empty(scorer: Scorer) -> str:
    options, alpha, support = scorer.options, option_name("alpha"), option_name("min_support")
    if not scorer.rows:
        return "The list is empty because no rows are left."
    if not scorer.table.sums.mass[0]:
        return "The list is empty because no row that is left has any weight in this measure."
    if not scorer.scale:
        return "The list is empty because all errors are 0."
    if scorer.summands.measure.signed and scorer.max_mean <= 0:
        return "The list is empty because no row has an error above 0."
    if scorer.max_mean <= scorer.mean * (1 + TOLERANCE):
        return "The list is empty because all errors are equal, so no slice is worse than the rest."
    if options.alpha <= 0.5 and not scorer.summands.measure.signed:
        return (
            f"The list is empty because no slice can score above 0 at alpha {options.alpha}. Set {alpha} "
            "above 0.5."
        )
    if scorer.support >= scorer.rows:
        return (
            f"The list is empty because a slice needs {scorer.support:,} rows, and there are {scorer.rows:,} "
            f"in all. Lower {support}."
        )
    clearly = " with predicates that each raise its error clearly" if options.distinct else ""
    advice = (
        f"{alpha}, or lower {support} or {option_name('min_z')}"
        if options.distinct
        else f"{alpha} or lower {support}"
    )
    return (
        f"The list is empty because no slice of at least {scorer.support:,} rows scores above 0{clearly}. To "
        f"see weaker ones, raise {advice}."
    )


def _hidden_slice(findings: Findings, dataset: Dataset, listed_lift: float) -> list[str]:
    """A note on the worst confirmed slice that holds too little of all error to score."""
    ranked, cache, scorer = findings.ranked, dataset.cache, findings.ranked.scorer
    learned = dataset.learned.slices if dataset.learned else []
    sums = cache.known(as_rows(learned))[0] if learned else ranked.worst_unscored
    sums = Sums(sums.names, sums.array.copy())
    sums.error -= sums.slack
    lifts, least = scorer.lift(sums.mass, sums.error), _MUCH_WORSE * (1 if learned else listed_lift)
    places = np.flatnonzero((sums.size > 0) & (lifts >= least) & (scorer.best_score(sums) <= MIN_SCORE))
    if not len(places):
        return []
    if dataset.learned:
        hypotheses = count_learned([learned[place] for place in places], cache, scorer) if learned else np.inf
    else:
        hypotheses = np.array(count_fixed(cache, scorer, findings.combined, ranked.exact_level))
    places = places[
        hypotheses + significance.log_p_values(sums[places], scorer) <= math.log(significance.LEVEL)
    ]
    if not len(places):
        return []
    worst, alpha = places[lifts[places].argmax()], scorer.options.alpha
    named = " AND ".join(dataset.words()["description"][list(learned[worst])]) + ", " if learned else ""
    signed = scorer.summands.measure.signed
    worse = f"a lift of {lifts[worst]:.1f}" if signed else f"{lifts[worst]:.1f} times the mean error"
    return [
        f"At alpha {alpha} a slice needs at least {(1 - alpha) / alpha:.1%} of all error to score above 0. "
        f"That hides {named}a slice of {sums.size[worst]:,} rows with {worse}: raise "
        f"{option_name('alpha')} toward 1 to see it."
    ]
