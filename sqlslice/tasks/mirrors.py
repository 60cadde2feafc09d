"""Tells whether a column repeats another: as the same numbers on another scale, or as classes renamed."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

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

    @cached_property
    def numbers(self) -> Array:
        """NaN where a value is missing or infinite."""
        numbers = self._values.cast(pl.Float64).to_numpy()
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

    @cached_property
    def names(self) -> set[str]:
        """Its values, spelled as classes."""
        return set(map(class_name, self._values.unique().cast(pl.String)))

    @cached_property
    def is_probability(self) -> bool:
        if not self._values.dtype.is_float() or self.distinct < 3:
            return False
        return not ((self.numbers < 0) | (self.numbers > 1)).any()

    def pairs_with(self, other: "Sampled") -> bool:
        """Whether each value of one goes with one value of the other."""
        if self.distinct != other.distinct or self.distinct > max(len(self.codes) / 2, 2):
            return False
        partner = np.zeros(self.distinct, np.int64)
        partner[self.codes] = other.codes
        return bool((partner[self.codes] == other.codes).all())


class Quantity:
    """Several forms of one number per row, such as an error, its square and its root."""

    def __init__(self, forms: Sequence[Array], slack: float = 0) -> None:
        """`slack` is the mean difference that a copy may have, as a share of the mean deviation."""
        self._forms = np.array(forms)
        self._forms[~np.isfinite(self._forms)] = np.nan
        self._slack = slack
        self._means, self._deviations = _mean_and_deviation(self._forms)

    def is_copied_by(self, column: Sampled) -> bool:
        if not column.is_numeric or column.distinct < 3:
            return False
        values = column.numbers
        mean, deviation = map(float, _mean_and_deviation(values))
        alike = (abs(self._means - mean) < deviation / 2) & (
            abs(self._deviations - deviation) < deviation / 2
        )
        for form in self._forms[alike]:
            known = ~np.isnan(values + form)
            if known.mean() < 0.5 or not _is_telling(np.bincount(column.codes[known]), renamed=False):
                continue
            differences, allowed = abs(values - form)[known], 1e-6 * abs(form[known]) + 1e-12 * deviation
            if column.distinct >= MANY_VALUES:
                rounding = 0.501 * max(_rounding_step(values[known]), _rounding_step(form[known]))
                allowed += min(rounding, _FINE_ROUNDING * deviation)
                if self._slack and differences.mean() < self._slack * deviation + min(
                    rounding, deviation / 10
                ):
                    return True
            if (differences <= allowed).all():
                return True
        return False


def is_rescaled(column: Sampled, source: Sampled) -> bool:
    """Whether the column is a linear function of the source or of its logarithm, up to its own rounding."""
    if not column.is_numeric or column.distinct < MANY_VALUES:
        return False
    steps = np.diff(column.numbers[source.order])
    if min((steps > 0).sum(), (steps < 0).sum()) > len(steps) / 10:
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
    known = np.maximum((~np.isnan(values)).sum(axis=-1), 1)
    mean = np.nansum(values, axis=-1) / known
    return mean, np.nansum(abs(values - mean[..., None]), axis=-1) / known


def _rounding_step(values: Array) -> float:
    """Such as 0.01 for numbers with two decimals, or 0 if they are not rounded."""
    for decimals in range(9):
        scaled = values * 10.0**decimals
        if (abs(scaled - np.round(scaled)) <= np.minimum(2e-7 * abs(scaled), 0.01) + 1e-9).all():
            return 10.0**-decimals
    return 0.0
