"""Follows slices from run to run, in the table `tracked_slices`.

Each run records the moments of the whole table, of its listed slices, of those that have just left its
list, and of those that the user keeps. A listed slice continues an earlier finding with mostly the same rows.
"""

import datetime
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend
from sqlslice.backends.moments import MOMENT_TYPES, MOMENTS, Cells, read_cells
from sqlslice.errors import option
from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier
from sqlslice.result import Result
from sqlslice.search.slices import as_rows
from sqlslice.storage.conditions import fitting
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.refresh import Delta
from sqlslice.storage.runs import last_run

ALL_ROWS = 0  # the `finding_id` of the whole table. Its `first_run` is the first since the data was loaded.
# Two slices are one finding if this share of the rows in either lie in both. A plain list is full of slices
# that overlap, so there it takes more.
_SAME_ROWS, _SAME_ROWS_IF_PLAIN = 0.5, 0.8
# A slice and its worst part often score alike, and take turns in a list. So shared excess error counts as
# shared rows, up to this many times their share.
_EXCESS_FACTOR = 2
# A finding that has left the list can return within so many runs. So many of them are looked for.
_REMEMBERED_RUNS, _REMEMBERED_FINDINGS = 30, 10
# Further down the list, a slice continues a finding only if its condition is the same.
_COMPARED_RANKS = 50
_COLUMNS = {
    **dict.fromkeys(("finding_id", "rank", "first_run"), pl.Int64),
    **dict.fromkeys(("name", "description", "where"), pl.String),
    "first_day": pl.Date,
    **MOMENT_TYPES,
}
_IDENTITY = ("finding_id", "first_run", "first_day")

Row = dict[str, Any]
Similarity = dict[tuple[str, ...], float]  # by two conditions


def day_of(dataset: Dataset) -> str:
    """The SQL of a row's day, in a dataset that has the option `time`."""
    time = identifier(str(dataset.options.time))
    return f"CASE WHEN isfinite({time}) THEN CAST({time} AS DATE) END"


class Tracker:
    """Made before a run changes or searches the dataset. Rows are read only if the list changes."""

    def __init__(self, session: Session, dataset: Dataset) -> None:
        last_id, last_load = last_run(session)
        self._session, self._dataset, self.run_id = session, dataset, last_id + 1
        self._summands, self._rows_changed = dataset.cache.summands, False
        terms = {"run_id": last_id, "runs": _REMEMBERED_RUNS, "ranks": _COMPARED_RANKS, "columns": _COLUMNS}
        rows = [
            dict(zip(("run_id", *_COLUMNS), row, strict=True))
            for row in session.rows("tracking/state", **terms)
        ]
        rows.sort(key=lambda row: (row["run_id"] or 0, row["name"] or ""))
        wholes = (row for row in rows if row["finding_id"] == ALL_ROWS)
        self._whole = next(wholes, None) if last_load == dataset.load_id else None
        self._findings = list({row["finding_id"]: row for row in rows if row["rank"]}.values())
        self._findings.sort(key=lambda row: (-row["run_id"], row["rank"]))
        recorded = {row["name"]: row for row in rows if row["name"] and row["run_id"]}
        self._kept = [recorded.get(row["name"], row) for row in rows if not row["run_id"]]
        for row in self._kept if self._whole is None else ():
            row["size"] = None  # the figures are of other data

    def apply(self, delta: Delta) -> None:
        """Bring the kept slices up to date from the changed rows alone. Call it after `refresh`."""
        self._rows_changed = any(delta.counts)
        known = [row for row in self._kept if self._is_known(row)]
        for sign, rows in ((1, delta.added), (-1, delta.removed)):
            if rows and known:
                cells = read_cells(rows, self._dataset.measure, [row["where"] for row in known])
                for row, change in zip(known, cells.totals().to_dicts(), strict=True):
                    left = row["size"] + sign * change["size"]
                    row.update({name: row[name] + sign * change[name] if left else 0 for name in MOMENTS})

    def record(self, result: Result, rows: Backend, distinct: bool) -> list[str]:
        """Store the run's slices. Returns notes."""
        whole, *listed = _cached_moments(self._dataset, result)
        last = [row for row in self._findings if row["run_id"] == self.run_id - 1]
        older = self._findings[len(last) :]
        fresh, left = _match_conditions(listed, last)
        if not left:
            fresh, older = _match_conditions(fresh, older)
        left, older = left[:_COMPARED_RANKS], older[:_REMEMBERED_FINDINGS] if fresh else []
        compared = fresh[:_COMPARED_RANKS] if left or older else []
        if self._whole and not (compared or self._rows_changed):
            left = []  # the run before has their figures
        unknown = [row for row in self._kept if not self._is_known(row)]
        similarity, day = self._measure(rows, [*compared, *left, *older, *unknown], dated=bool(fresh))
        for earlier in (left, older):
            _match_rows(compared, earlier, similarity, _SAME_ROWS if distinct else _SAME_ROWS_IF_PLAIN)
        if new := [row for row in fresh if "finding_id" not in row]:
            for number, row in enumerate(new, self._highest_id() + 1):
                row.update(finding_id=number, first_run=self.run_id, first_day=day)
        whole.update(finding_id=ALL_ROWS, first_run=self._whole["first_run"] if self._whole else self.run_id)
        unlisted = [row | {"rank": None} for row in left if row["size"] is not None]
        self._write(self.run_id, [whole, *listed, *unlisted, *self._measured_kept(self.run_id, day)])
        return [
            f"The kept slice {row['name']!r} does not fit the data's columns, so it has no figures. Keep it "
            f"with another condition, or drop it with {option('remove', True)}."
            for row in self._kept
            if row["size"] is None
        ]

    def record_kept(self, name: str, rows: Backend) -> None:
        """Add a slice that has just been kept to the last run, if that was of the current rows."""
        self._kept = [row for row in self._kept if row["name"] == name]
        if self._whole:
            _, day = self._measure(rows, self._kept, dated=True)
            self._write(self.run_id - 1, self._measured_kept(self.run_id - 1, day))

    def _highest_id(self) -> int:
        relation = f"{self._session.schema}.tracked_slices"
        return (
            self._session.rows("execution/select", columns=["max(finding_id)"], relation=relation)[0][0]
            or ALL_ROWS
        )

    def _is_known(self, kept: Row) -> bool:
        # New summands mean that all rows were read again, perhaps after an error so large that it would
        # have drowned the others in a running sum.
        return kept["size"] is not None and self._dataset.cache.summands is self._summands

    def _measured_kept(self, run_id: int, day: datetime.date) -> list[Row]:
        first = {"first_run": run_id, "first_day": day}
        return [row if row["first_run"] else row | first for row in self._kept if row["size"] is not None]

    def _measure(self, rows: Backend, slices: Sequence[Row], dated: bool) -> tuple[Similarity, datetime.date]:
        """Give moments to the slices that fit the columns. Returns their overlaps, and the newest day."""
        dataset, day = self._dataset, datetime.datetime.now(datetime.UTC).date()
        conditions = fitting(self._session, [row["where"] for row in slices], dataset.types)
        largest = {"day": day_of(dataset)} if dataset.options.time else {}
        moments, similarity = {}, {}
        if conditions or (largest and dated):
            cells = read_cells(rows, dataset.measure, conditions, largest=largest)
            moments = dict(zip(conditions, cells.totals().to_dicts(), strict=True))
            similarity = dict(
                zip(itertools.product(conditions, repeat=2), _similarities(cells).flat, strict=True)
            )
            day = max(cells.frame["day"].drop_nulls(), default=day) if largest else day
        for row in slices:
            if "run_id" in row:  # the cache has those of this run's list exactly
                row.update(moments.get(row["where"], {"size": None}))
        return similarity, day

    def _write(self, run_id: int, slices: Sequence[Row]) -> None:
        rows = pl.DataFrame({name: [row.get(name) for row in slices] for name in _COLUMNS}, _COLUMNS)
        self._session.run(
            "storage/record", {"sqlslice_rows": rows.to_arrow()}, table="tracked_slices", run_id=run_id
        )


def _similarities(cells: Cells) -> Array:
    reference = (pl.sum("error_sum") / pl.sum("mass")).clip(0)
    rows, excess = (
        cells.overlaps(pl.col("size")),
        cells.overlaps(pl.col("error_sum") - reference * pl.col("mass")),
    )
    # Among pairs that pass, the rows decide.
    return np.maximum(rows, np.minimum(excess, _EXCESS_FACTOR * rows).clip(max=_SAME_ROWS))


def _match_conditions(slices: Sequence[Row], findings: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Let slices continue the findings that have their condition. Returns the other slices and findings."""
    unmatched = {row["where"]: row for row in findings}
    for row in slices:
        if earlier := unmatched.pop(row["where"], None):
            row.update({name: earlier[name] for name in _IDENTITY})
    return [row for row in slices if "finding_id" not in row], list(unmatched.values())


def _match_rows(slices: Sequence[Row], findings: Sequence[Row], similarity: Similarity, least: float) -> None:
    """Let slices continue findings with mostly the same rows, the most similar pairs first."""

    def similar(pair: tuple[Row, Row]) -> float:
        return similarity.get((pair[0]["where"], pair[1]["where"]), 0)

    taken = set()
    for row, earlier in sorted(itertools.product(slices, findings), key=similar, reverse=True):
        if (
            similar((row, earlier)) >= least
            and "finding_id" not in row
            and earlier["finding_id"] not in taken
        ):
            row.update({name: earlier[name] for name in _IDENTITY})
            taken.add(earlier["finding_id"])


def _cached_moments(dataset: Dataset, result: Result) -> list[Row]:
    """Of the whole table, and then of the listed slices."""
    cache, summands = dataset.cache, dataset.cache.summands
    numbers = {where: number for number, where in enumerate(dataset.words()["where"])}
    parts: dict[int, list[int]] = {}
    for rank, where in result.contributions.select("rank", "where").iter_rows():
        parts.setdefault(rank, []).append(numbers[where])
    sums, _ = cache.exact(as_rows([(), *map(tuple, parts.values())]))
    error, mass = summands.value("error", sums.error), summands.value("mass", sums.mass)
    moments = {
        "size": sums.size,
        "error_sum": error,
        "mass": mass,
        "magnitude": summands.value("error", sums.magnitude),
        "error_squares": summands.value("square", sums.square),
        "mass_squares": mass,
        "products": error,
    }
    if summands.measure.mass:
        moments["mass_squares"] = summands.value("mass_square", sums.mass_square)
        products = summands.value("error", sums.product * summands.factor("product"))
        moments["products"] = summands.value("mass", products)
    named = [{"description": "all rows", "where": "true"}]
    named += result.slices.select("rank", "description", "where").to_dicts()
    return [
        row | {name: own[place].item() for name, own in moments.items()} for place, row in enumerate(named)
    ]
