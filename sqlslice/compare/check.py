"""Measures stored slices on other data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sqlslice import progress
from sqlslice.backends.moments import read_cells
from sqlslice.compare.figures import FIGURES, usual_figures
from sqlslice.compare.other_data import OtherData, open_other
from sqlslice.display.figures import error_value
from sqlslice.display.slices import extent, plain_list
from sqlslice.display.text import times, visible
from sqlslice.errors import DataError, OptionError, counted, option_name
from sqlslice.execution.session import Session, StatementError
from sqlslice.findings import find_slices
from sqlslice.listing import as_result
from sqlslice.measures.losses import Loss
from sqlslice.options import is_number
from sqlslice.result import Result
from sqlslice.search.levels import Mode
from sqlslice.storage.dataset import Dataset, fit_bins

# A lift that equals the limit passes, whatever floating point did to it.
_TOLERANCE = 1e-12
# A slice is not new if it shares so many of the rows of either with a stored one.
_SAME_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Check:
    """`rows`, `error_mean` and the columns of `slices` without `stored_` describe the other data."""

    slices: pl.DataFrame
    rows: int
    error_mean: float
    max_lift: float | None
    run_id: int | None
    notes: list[str]
    stored_error_mean: float
    overall_lift: float | None  # of `error_mean` against the stored one; None if that was 0 and this is not
    new_slices: pl.DataFrame  # confirmed by a search of the other data, and above `max_lift`
    loss: Loss = field(repr=False)
    stored_loss: Loss | None = field(repr=False)  # None for a run of an earlier load

    def __repr__(self) -> str:
        new = [
            visible(f"New: {row['description']}: {counted(row['size'], 'row')}, lift {times(row['lift'])}")
            for row in self.new_slices.to_dicts()
        ]
        return "\n".join([plain_list(self.summary, self.slices, self.notes, "passed", "failed"), *new])

    @property
    def passed(self) -> bool:
        return bool(self.slices["passed"].all()) and self.new_slices.is_empty() and not self._mean_rose

    @property
    def summary(self) -> str:
        listed = counted(len(self.slices), "slice")
        whole = f"({extent(self.rows, self.error_mean, self.loss)})"
        if self.max_lift is None:
            return f"Measured {listed} of run {self.run_id} {whole}"
        stored = f"{(~self.slices['passed']).sum()} of {listed}"
        new = f" and {counted(len(self.new_slices), 'new one')}" if len(self.new_slices) else ""
        before = error_value(self.stored_error_mean, self.stored_loss)
        rose = f"the mean error rose from {before} to {error_value(self.error_mean, self.loss)}; "
        verdict = "Passed" if self.passed else "Failed"
        return f"{verdict}: {rose * self._mean_rose}{stored}{new} above a lift of {self.max_lift:g} {whole}"

    @property
    def _mean_rose(self) -> bool:
        limit = self.max_lift
        return limit is not None and (
            self.overall_lift is None or self.overall_lift > limit * (1 + _TOLERANCE)
        )


def check_slices(
    session: Session,
    dataset: Dataset,
    result: Result,
    data: object,
    max_lift: float | None,
    options: Mapping[str, Any],
) -> Check:
    limit, conditions = _checked_limit(max_lift), result.slices["where"].to_list()
    with open_other(session, dataset, data, result.columns_read(), options, max_lift is not None) as other:
        progress.report("Measuring slices")
        loss, notes = other.setup.loss, list(other.setup.notes)
        try:
            measured, whole, scale, _ = usual_figures(other.setup.rows, loss, conditions, only=())
        except StatementError as error:
            raise DataError(
                f"The slices of run {result.run_id} do not apply to this data: {error.reason} "
                "Expected columns of the types that the run searched."
            ) from error
        new = result.slices.clear()
        if max_lift is not None and other.setup.columns and scale:
            new = _new_slices(other, dataset, conditions, limit)
    stored = result.slices.select("rank", "description", pl.col(*FIGURES).name.prefix("stored_"))
    passed = (pl.col("lift") <= limit * (1 + _TOLERANCE)).fill_null(True)
    slices = stored.hstack(measured.select(*FIGURES, passed.alias("passed"), "where"))
    mean, before = whole["error_mean"] or 0.0, result.error_mean
    if loss.measure.signed:
        overall = 1 + (mean - max(before, 0)) / scale if scale else 1.0
    else:
        overall = mean / before if before else None if mean else 0.0
    notes += _notes(slices, scale)
    return Check(
        slices,
        whole["size"],
        mean,
        max_lift and limit,
        result.run_id,
        notes,
        before,
        overall,
        new,
        loss,
        result.loss,
    )


def _new_slices(other: OtherData, stored: Dataset, known: list[str], limit: float) -> pl.DataFrame:
    """The database's last search, on the other data."""
    options, rows = stored.last_search, other.setup.rows
    dataset = fit_bins(other.setup, other.types, bool(options.learn))
    found = as_result(find_slices(dataset, rows, options, Mode()), dataset, [], approximate=False).slices
    found = found.filter("significant", pl.col("lift") > limit * (1 + _TOLERANCE))
    if found.is_empty() or not known:
        return found
    similarities = read_cells(rows, dataset.measure, [*found["where"], *known]).overlaps(pl.col("size"))
    return found.filter(similarities[: len(found), len(found) :].max(axis=1) < _SAME_SHARE)


def _checked_limit(max_lift: float | None) -> float:
    if max_lift is None:
        return math.inf
    if not is_number(max_lift) or max_lift <= 0:
        raise OptionError(
            f"{option_name('max_lift')} is {max_lift!r}; expected a number above 0, such as 1.5."
        )
    return float(max_lift)


def _notes(slices: pl.DataFrame, scale: float) -> list[str]:
    if slices.is_empty():
        return ["The run lists no slices, so none is measured."]
    notes = [] if scale else ["All errors in this data are 0, so no slice has a lift."]
    if empty := slices.filter(pl.col("size") == 0)["rank"].to_list():
        which = f"slice{'s' * (len(empty) > 1)} {', '.join(map(str, empty))}"
        notes.append(f"This data has no rows in {which}; that counts as passed.")
    return notes
