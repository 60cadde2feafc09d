"""Finds the slices that raised the error from one period to the next, by their own error or their share."""

import datetime
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from sqlslice.backends.moments import MEAN, Cells, read_cells
from sqlslice.compare.candidates import Candidate, learn_candidates
from sqlslice.compare.causes import risen, shifted
from sqlslice.compare.periods import Periods, moment, split_periods
from sqlslice.compare.two_periods import Sample
from sqlslice.compare.wording import changes_as_text
from sqlslice.errors import DataError, option, option_name
from sqlslice.execution.session import Session
from sqlslice.measures.losses import Loss
from sqlslice.measures.measure import Measure
from sqlslice.measures.significance import LEVEL
from sqlslice.options import SearchOptions
from sqlslice.storage.dataset import Dataset
from sqlslice.tasks.setup import RowsWhere, all_of

CAUSES = ("rate", "mix")
# Errors count almost in full up to about so many times their mean.
_DAMPED_FROM = 3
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
    damped = _damped(dataset.measure, _DAMPED_FROM * scale)

    later_rows = rows_where(all_of(dataset.condition, periods.within, periods.later))
    strata, suspects, notes = learn_candidates(dataset, rows, later_rows, damped, periods, options)
    whole = Candidate("all rows", "true", math.log(_WHOLE_HYPOTHESES))
    candidates = list({each.where: each for each in (*suspects, *strata)}.values())
    conditions, groups = [each.where for each in (*candidates, whole)], _groups(dataset, periods)
    figures = _figures(read_cells(rows, dataset.measure, conditions, {"later": periods.later}))
    cells = read_cells(rows, damped, conditions, {"later": periods.later, **groups})
    for candidate, inside, own in zip((*candidates, whole), cells.inside, figures, strict=True):
        candidate.inside, candidate.figures = inside, own
    sample = Sample.of(cells, cells.inside[[conditions.index(each.where) for each in strata]], list(groups))
    worse = risen(sample, candidates, whole)
    found = worse, shifted(sample, candidates, [each for each in worse if each is not whole])
    listed: list[dict[str, Any]] = [
        vars(each) | each.figures | {"cause": cause, "significant": each.p_value <= LEVEL}
        for cause, own in zip(CAUSES, found, strict=True)
        for each in own
    ]
    listed.sort(key=lambda row: (not row["significant"], -row[f"{row['cause']}_effect"]))
    slices = pl.DataFrame(listed[: options.k], _COLUMNS)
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
