"""Tells whether a column repeats another: as the same numbers on another scale, or as classes renamed."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from sqlslice.arrays import Array, to_numpy
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.tasks.evidence import MAX_CLASSES, class_name
from sqlslice.tasks.sample import as_frame

# With fewer different values, numbers are compared exactly: a flag may well equal a rounded error.
MANY_VALUES = 10
# The most that rounding may move a copy, as a share of its mean deviation. A coarser match may be a key
# that the values cluster around, such as a store's number.
_FINE_ROUNDING = 0.03
# A match counts if chance gives it less often than e to the minus this, as from 20 balanced rows.
_SURPRISE = 13


class Sampled:
    """The values of one SQL expression in a sample of rows."""

    def __init__(self, sql: str, values: pl.Series) -> None:
        self.sql, self._values = sql, values
        self.is_numeric = values.dtype.is_numeric() or values.dtype == pl.Boolean

    def __len__(self) -> int:
        return len(self._values)

    @cached_property
    def numbers(self) -> Array:
        """NaN where a value is missing or infinite."""
        numbers = (
            self._values if self._values.dtype == pl.Float64 else self._values.cast(pl.Float64)
        ).to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @cached_property
    def order(self) -> Array:
        return self.numbers.argsort()

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return pc.dictionary_encode(self._values.to_arrow(), null_encoding="encode")

    @cached_property
    def codes(self) -> Array:
        return to_numpy(self._encoded.indices).astype(np.int64)

    @cached_property
    def distinct(self) -> int:
        return len(self._encoded.dictionary)

    def has_values(self, least: int) -> bool:
        """Whether `distinct` is at least this. The first rows mostly tell."""
        return self._distinct_at_start >= least or self.distinct >= least

    @cached_property
    def _distinct_at_start(self) -> int:
        return self._values.head(4 * MANY_VALUES).n_unique()

    @cached_property
    def names(self) -> set[str]:
        """Its values, spelled as classes."""
        return set(map(class_name, self._values.unique().cast(pl.String)))

    @cached_property
    def is_probability(self) -> bool:
        if not self._values.dtype.is_float() or not self.has_values(3):
            return False
        return not ((self.numbers < 0) | (self.numbers > 1)).any()

    def pairs_with(self, other: "Sampled") -> bool:
        """Whether each value of one goes with one value of the other."""
        if self._distinct_at_start > other.distinct or other.distinct > max(len(other) / 2, 2):
            return False
        if self.distinct != other.distinct:
            return False
        partner = np.zeros(self.distinct, np.int64)
        partner[self.codes] = other.codes
        return bool((partner[self.codes] == other.codes).all())


class NumericColumns(NamedTuple):
    """Sampled columns side by side, so that thousands can be compared with a quantity at once."""

    columns: Sequence[Sampled]
    values: Array  # columns × rows
    means: Array
    deviations: Array

    @classmethod
    def of(cls, columns: Sequence[Sampled]) -> "NumericColumns":
        values = np.array([column.numbers for column in columns])
        return cls(columns, values, *_mean_and_deviation(values))


class Quantity:
    """Several forms of one number per row, such as an error, its square and its root."""

    def __init__(self, forms: Sequence[Array], slack: float = 0) -> None:
        """`slack` is the mean difference that a copy may have, as a share of the mean deviation."""
        self._forms = np.array(forms)
        self._forms[~np.isfinite(self._forms)] = np.nan
        self._slack = slack
        self._means, self._deviations = _mean_and_deviation(self._forms)

    def copies_among(self, numeric: NumericColumns) -> set[Sampled]:
        """The columns that hold one of the forms."""
        columns, values, means, deviations = numeric
        rows, copies = values.shape[1], set()
        for form, mean, deviation in zip(self._forms, self._means, self._deviations, strict=True):
            alike = np.flatnonzero(
                np.maximum(abs(means - mean), abs(deviations - deviation)) < deviations / 2
            )
            if not len(alike):
                continue
            # Most columns pass, within the first rows, the sum of differences that a copy may have in all.
            differences = np.nansum(abs(values[alike, : rows // 4] - form[: rows // 4]), axis=1)
            allowed = (self._slack + 0.1) * rows * deviations[alike] + 1e-6 * np.nansum(abs(form))
            near = alike[differences <= allowed]
            copies |= {columns[at] for at in near if self._is_copy(columns[at], form, deviations[at])}
        return copies

    def _is_copy(self, column: Sampled, form: Array, deviation: float) -> bool:
        values = column.numbers
        known = ~np.isnan(values + form)
        if known.mean() < 0.5 or not _is_telling(np.bincount(column.codes[known]), renamed=False):
            return False
        differences, allowed = abs(values - form)[known], 1e-6 * abs(form[known]) + 1e-12 * deviation
        if column.has_values(MANY_VALUES):
            rounding = 0.501 * max(_rounding_step(values[known]), _rounding_step(form[known]))
            allowed += min(rounding, _FINE_ROUNDING * deviation)
            if self._slack and differences.mean() < self._slack * deviation + min(rounding, deviation / 10):
                return True
        return bool((differences <= allowed).all())


def is_rescaled(column: Sampled, source: Sampled) -> bool:
    """Whether a numeric column is a linear function of the source or its logarithm, up to rounding."""
    if not column.has_values(MANY_VALUES):
        return False
    steps = np.diff(column.numbers[source.order])
    if min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) > len(steps) / 10:
        return False
    for form in (source.numbers, np.log(source.numbers), np.log1p(source.numbers)):
        known = np.isfinite(column.numbers + form)
        values, form = column.numbers[known], form[known]
        if known.mean() < 0.5 or len(values) < 2 * MANY_VALUES:
            continue
        centred, other = values - values.mean(), form - form.mean()
        misfit = abs(centred - other * (other @ centred) / (other @ other))
        if misfit.mean() < 0.02 * abs(centred).mean():
            allowed = min(0.6 * _rounding_step(values), _FINE_ROUNDING * abs(centred).mean())
            if misfit.max() <= allowed + 1e-6 * abs(values).max():
                return True
    return False


class _CountPairs(ColumnAggregate[list[Counter[Any] | None]]):
    """For each pair of expressions, the rows per pair of values; None if those are too many for classes."""

    def __init__(self, pairs: Sequence[tuple[str, str]]) -> None:
        self._pairs, self.columns = pairs, list(dict.fromkeys(sql for pair in pairs for sql in pair))

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> list[Counter[Any] | None]:
        frame = as_frame(chunk)
        counts: list[Counter[Any] | None] = []
        for first, second in self._pairs:
            pair = frame.select(
                first=pl.nth(self.columns.index(first)), second=pl.nth(self.columns.index(second))
            )
            groups = pair.group_by("first", "second").len().cast({"first": pl.String, "second": pl.String})
            counts.append(
                Counter({row[:2]: row[2] for row in groups.rows()}) if len(groups) <= MAX_CLASSES else None
            )
        return counts

    def merge(
        self, first: list[Counter[Any] | None], second: list[Counter[Any] | None]
    ) -> list[Counter[Any] | None]:
        merged = [a + b if a and b else None for a, b in zip(first, second, strict=True)]
        return [counts if counts and len(counts) <= MAX_CLASSES else None for counts in merged]


def are_one_to_one(pairs: Sequence[tuple[str, str]], rows: Backend) -> list[bool]:
    """For pairs of SQL expressions. It reads all rows, since a sample may lack the rare classes."""
    return [
        counts is not None
        and len(counts) == len({first for first, _ in counts}) == len({second for _, second in counts})
        and _is_telling(np.array(list(counts.values())), renamed=True)
        for counts in (rows.aggregate_columns(_CountPairs(pairs)) if pairs else [])
    ]


def _is_telling(counts: Array, renamed: bool) -> bool:
    """Whether two unrelated columns with these counts of values would hardly ever match."""
    counts = counts[counts > 0]
    return -float(counts @ np.log(counts / counts.sum())) - renamed * math.lgamma(len(counts) + 1) > _SURPRISE


def _mean_and_deviation(values: Array) -> tuple[Array, Array]:
    """Along the last axis, without the NaNs. The deviation is the mean distance from the mean."""
    missing = np.isnan(values)
    known = np.maximum(values.shape[-1] - missing.sum(axis=-1), 1)
    centred = np.where(missing, 0, values)
    mean = centred.sum(axis=-1) / known
    centred -= mean[..., None]
    centred[missing] = 0
    return mean, np.abs(centred, out=centred).sum(axis=-1) / known


def _rounding_step(values: Array) -> float:
    """Such as 0.01 for numbers with two decimals, or 0 if they are not rounded."""
    for decimals in range(9):
        scaled = values * 10.0**decimals
        if (abs(scaled - np.round(scaled)) <= np.minimum(2e-7 * abs(scaled), 0.01) + 1e-9).all():
            return 10.0**-decimals
    return 0.0
