"""Finds the slices that raised the error from one period to the next, by their own error or their share.

Learning first finds the slices with a high error, and those whose share of the rows moved. The periods are
compared within these strata, so a slice whose error rose only through its own mix does not count as worse.
"""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sqlslice.backends.backend import Backend
from sqlslice.backends.moments import MEAN, Cells, read_cells
from sqlslice.compare.causes import Candidate, risen, shifted
from sqlslice.compare.periods import Periods, following_time, moment, split_periods
from sqlslice.compare.two_periods import Sample
from sqlslice.compare.wording import changes_as_text
from sqlslice.errors import DataError, option, option_name
from sqlslice.execution.session import Session
from sqlslice.features.wording import word_table
from sqlslice.learning.learner import learn
from sqlslice.learning.space import rule_length, spaces_of
from sqlslice.measures.losses import Loss
from sqlslice.measures.measure import Measure
from sqlslice.measures.significance import LEVEL
from sqlslice.options import SearchOptions
from sqlslice.storage.dataset import Dataset
from sqlslice.tasks.setup import RowsWhere, all_of

CAUSES = ("rate", "mix")
# A change is a far smaller part of all variation than a high error is, so size counts for less than usual.
_ALPHA = 0.995
# The test of all rows counts as so many, since strata hold only a part of a gradual shift of the mix.
_WHOLE_HYPOTHESES = 20
_COLUMNS = {
    "description": pl.String,
    "cause": pl.String,
    "size_before": pl.Int64,
    "size_after": pl.Int64,
    **dict.fromkeys(("share_before", "share_after", "error_mean_before", "error_mean_after"), pl.Float64),
    **dict.fromkeys(("rate_effect", "mix_effect", "p_value"), pl.Float64),
    "significant": pl.Boolean,
    "where": pl.String,
}


class Period(NamedTuple):
    first: datetime.date  # the times of its oldest and newest rows
    last: datetime.date
    rows: int
    error_mean: float


@dataclass(frozen=True, eq=False)
class Changes:
    slices: pl.DataFrame
    before: Period
    after: Period
    notes: list[str]
    loss: Loss

    def __repr__(self) -> str:
        return changes_as_text(self)


@dataclass
class _Scratch(Dataset):
    """The stored table's columns, with bins of their own and any measure."""

    asked: Measure = field(default_factory=lambda: Measure("0::DOUBLE"))

    @property
    def measure(self) -> Measure:
        return self.asked

    def learn(self, measure: Measure, rows: Backend, options: SearchOptions) -> list[Candidate]:
        """The slices in which the measure is high."""
        self.asked = measure
        self.start_afresh(rows, counted=True)
        predicates, learned = learn(self.cache, self.runner(rows), options, group=False)
        words, spaces = word_table(self.features, predicates.listed), spaces_of(self.features)
        depth = options.depth or len(spaces)
        return [
            Candidate(
                " AND ".join(words["description"][list(part)]),
                " AND ".join(words["where"][list(part)]),
                math.log(len(CAUSES)) + rule_length(tuple(predicates[own] for own in part), spaces, depth),
            )
            for part in learned.slices
        ]


def find_changes(
    session: Session,
    dataset: Dataset,
    rows_where: RowsWhere,
    since: object,
    period: str | None,
    options: SearchOptions,
) -> Changes:
    periods = split_periods(session, dataset, rows_where(dataset.condition), since, period)
    rows = rows_where(all_of(dataset.condition, periods.within))
    times = {"first": f"-{periods.time}", "last": periods.time}
    totals = read_cells(rows, dataset.measure, [], {"later": periods.later}, times).frame
    if len(totals.filter(pl.col("mass") > 0)) < 2:
        raise DataError(
            f"One of the two periods has no rows to measure. Choose a longer {option_name('period')}."
        )
    before, after = (
        Period(moment(-first, dataset), moment(last, dataset), size, mean)
        for first, last, size, mean in totals.select("first", "last", "size", MEAN).iter_rows()
    )
    scale = totals.select(pl.sum("magnitude") / pl.sum("mass")).item() or 1.0
    damped = _damped(dataset.measure, scale)

    scratch, notes = _scratch(dataset, rows, periods)
    strata, suspects = _candidates(scratch, rows, damped, periods, replace(options, alpha=_ALPHA))
    whole = Candidate("all rows", "true", math.log(_WHOLE_HYPOTHESES))
    candidates = list({each.where: each for each in (*strata, *suspects)}.values())
    conditions, groups = [each.where for each in (*candidates, whole)], _groups(dataset, periods)
    figures = _figures(read_cells(rows, dataset.measure, conditions, {"later": periods.later}))
    cells = read_cells(rows, damped, conditions, {"later": periods.later, **groups})
    for candidate, inside, own in zip((*candidates, whole), cells.inside, figures, strict=True):
        candidate.inside, candidate.figures = inside, own
    sample = Sample.of(cells, cells.inside[: len({each.where for each in strata})], list(groups))
    worse = risen(sample, candidates, whole)
    found = worse, shifted(sample, candidates, [each for each in worse if each is not whole])
    listed: list[dict[str, Any]] = [
        vars(each) | each.figures | {"cause": cause, "significant": each.p_value <= LEVEL}
        for cause, own in zip(CAUSES, found, strict=True)
        for each in own
    ]
    listed.sort(key=lambda row: (not row["significant"], -row[f"{row['cause']}_effect"]))
    slices = pl.DataFrame({name: [row[name] for row in listed[: options.k]] for name in _COLUMNS}, _COLUMNS)
    if not slices["significant"].all() and groups:
        notes.append(
            "A change is confirmed only if it exceeds the usual variation between days and groups. With "
            f"{option('group', False)} at load, all rows count as independent."
        )
    return Changes(slices, before, after, notes, dataset.loss)


def _damped(measure: Measure, scale: float) -> Measure:
    """Errors in units of the scale, flattened to stay below 1, so that no few huge ones decide anything."""
    error, mass = f"({measure.error} / {scale!r}::DOUBLE)", measure.mass or "1"
    damped = f"coalesce({error} * {mass} / nullif({mass} + abs({error}), 0), 0)"
    return Measure(damped, measure.mass, measure.signed)


def _scratch(dataset: Dataset, rows: Backend, periods: Periods) -> tuple[_Scratch, list[str]]:
    """With the features that both periods can be sliced on, and a note on the others."""
    options = replace(dataset.options, group=False, expressions=vars(dataset.options)["expressions"])
    scratch = _Scratch(options, dataset.types, dataset.loss, dataset.features, [])
    scratch.refit(rows)
    left_out = following_time(scratch.features, rows, periods)
    scratch.features = [each for each in scratch.features if each.name not in {own.name for own in left_out}]
    names = [repr(each.name) for each in left_out if each.use != "learning" and each.name != options.time]
    return scratch, [f"Left out, because their values follow the time: {', '.join(names)}."] * bool(names)


def _candidates(
    scratch: _Scratch, rows: Backend, damped: Measure, periods: Periods, options: SearchOptions
) -> tuple[list[Candidate], list[Candidate]]:
    """The slices that serve as strata, and those in which the later errors seem higher."""
    if not scratch.features:
        return [], []
    mass, later = damped.mass or "1::DOUBLE", f"{periods.later}::DOUBLE"
    large = replace(options, min_support=options.support(len(rows)))  # smaller slices hardly shift the mix
    strata = [
        candidate
        for error in (f"{later} * {mass}", f"(1 - {later}) * {mass}")
        for candidate in scratch.learn(Measure(error, damped.mass), rows, large)
    ]
    strata += scratch.learn(damped, rows, large)
    conditions = [each.where for each in strata]
    cells = read_cells(rows, damped, conditions, {"later": periods.later})
    expected_period, expected_error = (
        _additive_fit(cells, conditions, total)
        for total in (pl.col("later") * pl.col("mass"), pl.col("error_sum"))
    )
    # In any slice its mean is 0, unless errors go with the period in a way that no stratum explains.
    covariance = f"({later} - {expected_period}) * ({damped.error} - {expected_error} * {mass})"
    return strata, scratch.learn(Measure(covariance, damped.mass, signed=True), rows, options)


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


def _groups(dataset: Dataset, periods: Periods) -> dict[str, str]:
    """The SQL of what makes rows vary together: their day, and any group that was given or found."""
    if dataset.options.group is False:
        return {}
    found = {axis.feature for axis in dataset.learned.groups} if dataset.learned else set()
    columns = [
        feature.column
        for number, feature in enumerate(dataset.features)
        if number in found or (dataset.options.group and feature.use == "grouping")
    ]
    others = {
        f"group_{place}": own.sql for place, own in enumerate(columns) if own.source != dataset.options.time
    }
    return {"step": periods.step, **others}


def _figures(cells: Cells) -> list[dict[str, Any]]:
    """For each condition; the last is all rows. The two effects add up to its part of the whole change."""
    sides = []
    for side, later in (("before", False), ("after", True)):
        totals = Cells(cells.frame, cells.inside & (cells.frame["later"] == later).to_numpy()).totals()
        own = totals.select("size", error_mean=MEAN, share=pl.col("mass") / pl.col("mass").last())
        sides.append(own.select(pl.all().name.suffix(f"_{side}")))
    first, second = pl.col("error_mean_before"), pl.col("error_mean_after")
    figures = pl.concat(sides, how="horizontal").with_columns(
        rate_effect=(pl.col("share_after") * (second - first)).fill_null(0),
        mix_effect=(
            (pl.col("share_after") - pl.col("share_before")) * (first.fill_null(second) - first.last())
        ).fill_null(0),
    )
    return figures.to_dicts()
