"""Measures stored slices on other data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from sqlslice import progress
from sqlslice.compare.measure import lift, measure
from sqlslice.compare.other_data import open_other
from sqlslice.display.slices import extent, plain_list
from sqlslice.errors import DataError, OptionError, counted, option_name
from sqlslice.execution.session import Session, StatementError
from sqlslice.options import is_number
from sqlslice.result import Result
from sqlslice.storage.dataset import Dataset

# A lift that equals the limit passes, whatever floating point did to it.
_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Check:
    """`rows`, `error_mean` and the columns of `slices` without `stored_` describe the other data."""

    slices: pl.DataFrame
    rows: int
    error_mean: float
    max_lift: float | None
    run_id: int | None
    notes: list[str]

    def __repr__(self) -> str:
        return plain_list(self.summary, self.slices, self.notes, "passed", "failed")

    @property
    def passed(self) -> bool:
        return bool(self.slices["passed"].all())

    @property
    def summary(self) -> str:
        listed = counted(len(self.slices), "slice")
        whole = f"({extent(self.rows, self.error_mean)})"
        if self.max_lift is None:
            return f"Measured {listed} of run {self.run_id} {whole}"
        failed = (~self.slices["passed"]).sum()
        verdict = "Failed" if failed else "Passed"
        return f"{verdict}: {failed} of {listed} above a lift of {self.max_lift:g} {whole}"


def check_slices(
    session: Session,
    dataset: Dataset,
    result: Result,
    data: object,
    max_lift: float | None,
    options: Mapping[str, Any],
) -> Check:
    limit = _checked_limit(max_lift)
    features = result.columns_read()
    with open_other(session, dataset, data, features, options) as other:
        progress.report("Measuring slices")
        try:
            measured = measure(session, other.relation, result.slices["where"].to_list())
        except StatementError as error:
            raise DataError(
                f"The slices of run {result.run_id} do not apply to this data: {error.reason} "
                "Expected columns of the types that the run searched."
            ) from error
    figures = ("size", "error_mean", "lift")
    stored = result.slices.select("rank", "description", pl.col(*figures).name.prefix("stored_"))
    slices = stored.hstack(measured.with_columns(lift(other.error_mean)).select(*figures, "where"))
    passed = (pl.col("lift") <= limit * (1 + _TOLERANCE)).fill_null(True)
    slices = slices.select(pl.exclude("where"), passed.alias("passed"), "where")
    notes = other.notes + _notes(slices, other.error_mean)
    return Check(
        slices, other.rows, other.error_mean, None if max_lift is None else limit, result.run_id, notes
    )


def _checked_limit(max_lift: float | None) -> float:
    if max_lift is None:
        return math.inf
    if not is_number(max_lift) or max_lift <= 0:
        raise OptionError(
            f"{option_name('max_lift')} is {max_lift!r}; expected a number above 0, such as 1.5."
        )
    return float(max_lift)


def _notes(slices: pl.DataFrame, error_mean: float) -> list[str]:
    if slices.is_empty():
        return ["The run lists no slices, so there is nothing to check."]
    notes = [] if error_mean else ["All errors in this data are 0, so no slice has a lift."]
    if empty := slices.filter(pl.col("size") == 0)["rank"].to_list():
        which = f"slice{'s' * (len(empty) > 1)} {', '.join(map(str, empty))}"
        notes.append(f"This data has no rows in {which}; that counts as passed.")
    return notes
