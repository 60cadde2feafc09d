"""Turns what a search found into a Result: figures in the user's units, words and notes."""

from dataclasses import fields

import numpy as np
import polars as pl

from sqlslice.arrays import Array
from sqlslice.backends.scale import ERROR, SIZE, SLACK
from sqlslice.features.wording import Wording, word
from sqlslice.result import Result
from sqlslice.search import confidence
from sqlslice.search.levels import LevelStats
from sqlslice.search.run import Findings
from sqlslice.search.score import Judge
from sqlslice.search.slices import as_tuples
from sqlslice.storage.dataset import Dataset

# A slice that is too small to score gets a note if its lift is this many times that of any listed one.
_MUCH_WORSE = 1.5


def as_result(findings: Findings, dataset: Dataset, notes: list[str], exact: bool) -> Result:
    judge, lattice = findings.judge, dataset.lattice
    words = [
        [word(lattice.predicates, number) for number in part]
        for part in as_tuples(findings.listed.predicates)
    ]
    hypotheses = confidence.count_hypotheses(lattice.predicates, judge)
    slices = _slices(findings, words, lattice.spread, hypotheses)
    notes = [*dataset.notes, *notes, *findings.notes]
    if not exact:
        notes.append(
            "The list is approximate: slices that were never evaluated stayed so. The next find or update "
            "is exact again."
        )
    if not words:
        notes.append(_why_empty(judge))
    notes += _hidden_slice(findings, slices, lattice.spread, hypotheses)
    notes += [
        f"The column {name!r} nearly determines the prediction, so slices on it only say where the model is "
        "unsure. If it is a leftover of the model, such as a probability, leave it out with ignore."
        for name in dataset.leftovers
        if any(part.feature == name for parts in words for part in parts)
    ]
    return Result(
        slices=slices,
        rows=judge.rows,
        error_mean=float(judge.scale.errors(np.array(judge.total / max(judge.rows, 1)))),
        exact=exact,
        pruning=_pruning(findings.stats),
        notes=notes,
        contributions=_contributions(findings, words),
        error_share=int(findings.covered[ERROR]) / max(judge.total, 1),
        column_types=dataset.feature_types,
    )


def _lift(sums: Array, judge: Judge) -> Array:
    return sums[ERROR] / sums[SIZE] * judge.rows / max(judge.total, 1)


def _slices(findings: Findings, words: list[list[Wording]], spread: Array, hypotheses: float) -> pl.DataFrame:
    judge, sums, nothing = findings.judge, findings.listed.sums, np.zeros(0)
    p_values = confidence.p_values(sums, spread, judge, hypotheses) if words else nothing
    low, high = confidence.intervals(sums, judge, hypotheses)
    return pl.DataFrame(
        {
            "rank": np.arange(1, len(words) + 1),
            "description": pl.Series(
                [" AND ".join(part.description for part in parts) for parts in words], dtype=pl.String
            ),
            "level": np.array(list(map(len, words)), np.int64),
            "size": sums[SIZE],
            "error_sum": judge.scale.errors(sums[ERROR]),
            "error_mean": judge.scale.errors(sums[ERROR] / sums[SIZE]),
            "error_max": np.array(findings.peaks, float),
            "lift": _lift(sums, judge),
            "score": judge.best_score(sums) if words else nothing,
            "ci_low": judge.scale.errors(low),
            "ci_high": judge.scale.errors(high),
            "p_value": p_values,
            "significant": p_values <= confidence.LEVEL,
            "where": pl.Series(
                [" AND ".join(part.where for part in parts) for parts in words], dtype=pl.String
            ),
        }
    )


def _contributions(findings: Findings, words: list[list[Wording]]) -> pl.DataFrame:
    parts = [part for parts in words for part in parts]
    return pl.DataFrame(
        {
            "rank": np.array([rank for rank, parts in enumerate(words, 1) for _ in parts], np.int64),
            **{
                name: pl.Series([getattr(part, name) for part in parts], dtype=pl.String)
                for name in Wording._fields
            },
            "size_without": findings.parents.sums[SIZE],
            "lift_without": _lift(findings.parents.sums, findings.judge),
        }
    )


def _pruning(stats: list[LevelStats]) -> pl.DataFrame:
    level, *counts = (column.name for column in fields(LevelStats))
    return pl.DataFrame(
        {
            name: np.array([getattr(row, name) for row in stats], float if name == "seconds" else np.int64)
            for name in (level, "enumerated", *counts)
        }
    )


def _why_empty(judge: Judge) -> str:
    options = judge.options
    if not judge.rows:
        return "The list is empty because no rows are left."
    if not judge.total:
        return "The list is empty because all errors are 0."
    if judge.peak * judge.rows <= judge.total * (1 + 1e-13):
        return "The list is empty because all errors are equal, so no slice is worse than the rest."
    if options.alpha <= 0.5:
        return (
            f"The list is empty because no slice can score above 0 at alpha {options.alpha}. Choose an "
            "alpha above 0.5."
        )
    if judge.support >= judge.rows:
        return (
            f"The list is empty because a slice needs {judge.support:,} rows, and there are {judge.rows:,} "
            "in all. Lower min_support."
        )
    clearly = " and is clearly worse than each of its parents" if options.distinct else ""
    advice = "alpha, or lower min_support or min_z" if options.distinct else "alpha or lower min_support"
    return (
        f"The list is empty because no slice of at least {judge.support:,} rows scores above 0{clearly}. To "
        f"see weaker ones, raise {advice}."
    )


def _hidden_slice(findings: Findings, slices: pl.DataFrame, spread: Array, hypotheses: float) -> list[str]:
    judge, sums = findings.judge, findings.worst_unscored[:, None].copy()
    sums[ERROR] -= sums[SLACK]
    if not sums[SIZE, 0] or (lift := _lift(sums, judge)[0]) < _MUCH_WORSE * max([1, *slices["lift"]]):
        return []
    if confidence.p_values(sums, spread, judge, hypotheses)[0] > confidence.LEVEL:
        return []
    alpha = judge.options.alpha
    return [
        f"At alpha {alpha} a slice needs at least {(1 - alpha) / alpha:.1%} of all error to score above 0. "
        f"That hides a slice of {sums[SIZE, 0]:,} rows with {lift:.1f} times the mean error: raise alpha "
        "toward 1 to see it."
    ]
