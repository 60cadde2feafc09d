"""Summarizes labels and predictions in one pass. No figure depends on the order of the rows."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.features.columns import Column

# Values are counted one by one up to this many different ones.
MAX_CLASSES = 5000
_SPAN = 1000
_SHOWN = 8
_SIDES = ("label", "prediction")
_SUMS = ("rows", "total", "squares")


def class_name(value: object) -> str:
    """As sql/tasks/class_name.sql spells it."""
    text = str(value)
    return {"true": "1", "false": "0"}.get(text.lower()) or re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def is_numeric(column: Column) -> bool:
    return column.is_number or column.family == "boolean"


def comparable(column: Column) -> str:
    return f"CAST({column.sql} AS {'DOUBLE' if is_numeric(column) else 'VARCHAR'})"


def show_class(name: str) -> str:
    return name if re.fullmatch(r"-?\d+(\.\d+)?", name) else repr(name)


def show_classes(names: list[str]) -> str:
    return "{" + ", ".join(map(show_class, names[:_SHOWN])) + (", …}" if len(names) > _SHOWN else "}")


class Values(NamedTuple):
    """What the labels or the predictions hold."""

    low: Any  # None without rows
    high: Any
    fractional: bool
    counted: bool  # whether the groups of the evidence tell its values apart

    @property
    def within_unit(self) -> bool:
        return isinstance(self.low, float) and 0 <= self.low <= self.high <= 1

    @property
    def most_counted(self) -> int:
        """Fractions are classes only if there are two."""
        return 2 if self.fractional else MAX_CLASSES

    def merge(self, other: "Values") -> "Values":
        if self.low is None or other.low is None:
            return other if self.low is None else self
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Values(low, high, self.fractional or other.fractional, self.counted and other.counted)


@dataclass(frozen=True)
class Evidence:
    """Of the rows that have both a label and a prediction."""

    labels: Values
    predictions: Values
    # Per `label` and `prediction`: its `rows`, and the `total` and the `squares` of numeric predictions.
    # A side that is not counted is NULL.
    groups: pl.DataFrame

    @cached_property
    def rows(self) -> int:
        return int(self.groups["rows"].sum())

    @cached_property
    def label_counts(self) -> Counter[str]:
        """Rows per class, in the order of the sorted labels. Empty if they are not counted."""
        return self._counts("label")

    @cached_property
    def prediction_counts(self) -> Counter[str]:
        return self._counts("prediction")

    @property
    def mean_prediction(self) -> float:
        return float(self.groups["total"].sum()) / max(self.rows, 1)

    def rise(self, name: str) -> float:
        """By how many standard errors the predictions for one class of labels exceed those for the rest."""
        inside = [class_name(value) == name for value in self.groups["label"]]
        rows, total = (float(self.groups[column].to_numpy()[inside].sum()) for column in ("rows", "total"))
        mean = self.mean_prediction
        variance = float(self.groups["squares"].sum()) / max(self.rows, 1) - mean * mean
        if not 0 < rows < self.rows or not variance > 1e-12 * mean * mean:
            return 0.0
        return (total - rows * mean) / math.sqrt(variance * rows * (1 - rows / self.rows))

    def show(self, side: str) -> str:
        values, counts = (
            (self.labels, self.label_counts)
            if side == "label"
            else (self.predictions, self.prediction_counts)
        )
        if values.counted:
            return show_classes(list(counts))
        low, high = (f"{end:.6g}" if isinstance(end, float) else repr(end) for end in values[:2])
        return f"values from {low} to {high}"

    def _counts(self, side: str) -> Counter[str]:
        groups = self.groups
        if len(groups) > MAX_CLASSES:
            groups = groups.group_by(side).agg(pl.sum("rows"))
        counts: Counter[str] = Counter()
        for value, rows in sorted(
            pair for pair in zip(groups[side], groups["rows"], strict=True) if pair[0] is not None
        ):
            counts[class_name(value)] += rows
        return counts


class _GatherEvidence(ColumnAggregate[Evidence]):
    def __init__(self, label: Column, prediction: Column) -> None:
        self.columns = [comparable(label), comparable(prediction)]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> Evidence:
        frame = pl.DataFrame(chunk.rename_columns(_SIDES))
        numeric = [side for side in _SIDES if frame[side].dtype == pl.Float64]
        if any(chunk.column(place).null_count for place in (0, 1)) or not all(
            math.isfinite(frame[side].sum()) for side in numeric
        ):
            frame = frame.drop_nulls().filter(True, *(pl.col(side).is_finite() for side in numeric))
        labels, predictions = _values(frame["label"]), _values(frame["prediction"])
        if len(numeric) == 2 and (groups := _tallied(frame, labels, predictions)) is not None:
            return Evidence(labels, predictions, groups)
        value = pl.col("prediction") if "prediction" in numeric else pl.lit(0.0)
        sums = [pl.len().cast(pl.Int64), value.sum(), (value * value).sum()]
        return _grouped(labels, predictions, frame, sums)

    def merge(self, first: Evidence, second: Evidence) -> Evidence:
        labels, predictions = first.labels.merge(second.labels), first.predictions.merge(second.predictions)
        groups = pl.concat([first.groups, second.groups], how="vertical_relaxed")
        return _grouped(labels, predictions, groups, [pl.sum(name) for name in _SUMS])


def gather_evidence(label: Column, prediction: Column, rows: Backend) -> Evidence:
    return rows.aggregate_columns(_GatherEvidence(label, prediction))


def _values(column: pl.Series) -> Values:
    fractional = column.dtype == pl.Float64 and any(
        (part != part.floor()).any() for part in (column.head(100), column)
    )
    values = Values(column.min(), column.max(), fractional, True)
    # The first rows mostly suffice to tell that there are too many values. If not, `_grouped` finds out.
    start = column.head(4 * values.most_counted)
    few = len(start) <= values.most_counted or start.n_unique() <= values.most_counted
    return values._replace(counted=few)


def _tallied(frame: pl.DataFrame, labels: Values, predictions: Values) -> pl.DataFrame | None:
    """The groups, if classes are small whole numbers. Counting in an array is several times faster."""
    sides = [labels, predictions] if predictions.counted else [labels]
    if frame.is_empty() or any(
        side.fractional or not side.counted or side.high - side.low > _SPAN for side in sides
    ):
        return None
    label, value = (frame[side].to_numpy() for side in _SIDES)
    width = int(predictions.high - predictions.low) + 1 if predictions.counted else 1
    places = label - labels.low
    if predictions.counted:
        places = places * width + (value - predictions.low)
    rows = np.bincount(places := places.astype(np.intp))
    seen = np.flatnonzero(rows)
    if predictions.counted:
        predicted = seen % width + predictions.low
        sums = [rows[seen] * predicted**power for power in (1, 2)]
    else:
        predicted, sums = (
            [None] * len(seen),
            [np.bincount(places, each)[seen] for each in (value, value * value)],
        )
    columns = (seen // width + labels.low, predicted, rows[seen], *sums)
    return pl.DataFrame(dict(zip((*_SIDES, *_SUMS), columns, strict=True)))


def _grouped(labels: Values, predictions: Values, frame: pl.DataFrame, sums: list[pl.Expr]) -> Evidence:
    sides = dict(zip(_SIDES, (labels, predictions), strict=True))
    keys = [side for side, values in sides.items() if values.counted]
    named = dict(zip(_SUMS, sums, strict=True))
    groups = frame.group_by(keys).agg(**named) if keys else frame.select(**named)
    if many := [side for side in keys if groups[side].n_unique() > sides[side].most_counted]:
        sides |= {side: sides[side]._replace(counted=False) for side in many}
        return _grouped(sides["label"], sides["prediction"], groups, [pl.sum(name) for name in _SUMS])
    blanks = {side: pl.Series([None] * len(groups)) for side in _SIDES if side not in keys}
    columns = groups.to_dict() | blanks
    return Evidence(labels, predictions, pl.DataFrame({name: columns[name] for name in (*_SIDES, *_SUMS)}))
