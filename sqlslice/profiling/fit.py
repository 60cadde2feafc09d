"""Chooses the features of a table, and fits their bins to its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlslice.arrays import in_threads
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.features.columns import Column, keys_of
from sqlslice.features.feature import Feature
from sqlslice.options import DEFAULT_BINS, DataOptions, SearchOptions
from sqlslice.profiling.borders import given_borders, quantile_borders, width_borders
from sqlslice.profiling.categories import Categories
from sqlslice.profiling.histogram import Histogram, Split
from sqlslice.tasks.columns import at_least_one


def least_category_rows(rows: int) -> float:
    """Categories down to half the default support get a bin; a search for smaller slices adds more."""
    return SearchOptions().support(rows) / 2


@dataclass(frozen=True)
class _Spread:
    """The values of an ordered column."""

    histogram: Histogram
    finite_ends: tuple[Any, ...]

    @classmethod
    def of(cls, values: pa.ChunkedArray, whole: bool) -> "_Spread":
        keys, _ = keys_of(values)
        finite = keys[np.isfinite(keys)] if keys.dtype.kind == "f" else keys
        return cls(
            Histogram.of(keys, whole), (finite.min().item(), finite.max().item()) if len(finite) else ()
        )

    def merge(self, other: "_Spread") -> "_Spread":
        ends = self.finite_ends + other.finite_ends
        return _Spread(self.histogram.merge(other.histogram), (min(ends), max(ends)) if ends else ())


class _Profile(ColumnAggregate[list[Any]]):
    """Each column's `Categories`, or if it is ordered its `_Spread`."""

    def __init__(
        self, columns: Sequence[Column], ordered: Sequence[bool], rows: int, least_rows: float
    ) -> None:
        self.columns = [column.sql for column in columns]
        self._columns, self._ordered, self._rows = columns, ordered, rows
        # What chunks leave unlisted then adds up to less than half of `least_rows`.
        self._share = least_rows / max(rows, 1) / 2

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> list[Any]:
        def profile(place: int) -> _Spread | Categories:
            if self._ordered[place]:
                return _Spread.of(chunk.column(place), whole=len(chunk) == self._rows)
            return Categories.of(self._columns[place], chunk.column(place), self._share)

        return in_threads(profile, range(len(self._columns)), len(chunk), threads)

    def merge(self, first: list[Any], second: list[Any]) -> list[Any]:
        return [a.merge(b) for a, b in zip(first, second, strict=True)]


def fit_features(
    columns: Sequence[Column], options: DataOptions, rows: Backend, note: Callable[[str], None] | None = None
) -> list[Feature]:
    """With `note`, a column that only numbers the rows is left out."""
    ordered = [column.is_ordered and column.name not in options.categorical for column in columns]
    least_rows = least_category_rows(len(rows))
    profiles = dict(
        zip(columns, rows.aggregate_columns(_Profile(columns, ordered, len(rows), least_rows)), strict=True)
    )
    for column, profile in list(profiles.items()):
        chosen = options.features is not None or column.name in options.borders
        if (
            note
            and not chosen
            and isinstance(profile, _Spread)
            and _numbers_rows(column, profile.histogram, len(rows))
        ):
            note(
                f"The column {column.name!r} is left out: it only numbers the rows. List it in features to "
                "keep it."
            )
            del profiles[column]
    at_least_one(list(profiles))
    _sharpen(profiles, options, rows)
    return [
        _ordered_feature(column, profile, options)
        if isinstance(profile, _Spread)
        else _category(column, profile, len(rows), least_rows)
        for column, profile in profiles.items()
    ]


def add_categories(features: Sequence[Feature], rows: Backend, least_rows: float) -> None:
    """Give a bin to each value of these features that may have this many of the rows."""
    profile = _Profile(
        [feature.column for feature in features], [False] * len(features), len(rows), least_rows
    )
    for feature, categories in zip(features, rows.aggregate_columns(profile), strict=True):
        categories.extend(feature, least_rows)


def _option_for(column: Column, option: Any, default: Any) -> Any:
    return option.get(column.name, default) if isinstance(option, Mapping) else option or default


def _numbers_rows(column: Column, histogram: Histogram, rows: int) -> bool:
    """No value repeats, although by chance many would in so short a span."""
    if column.family != "integer" or histogram.repeats or histogram.counts.sum() < rows:
        return False
    return rows <= int(histogram.high[-1]) - int(histogram.low[0]) + 1 <= rows * min(rows / 20, 20)


def _sharpen(profiles: dict[Column, Any], options: DataOptions, rows: Backend) -> None:
    """Split histograms until every quantile lies in a bucket of one value."""
    pending = [
        column
        for column, profile in profiles.items()
        if isinstance(profile, _Spread)
        and len(profile.histogram.counts)
        and column.name not in options.borders
        and _option_for(column, options.binning, "quantile") == "quantile"
    ]
    while True:
        coarse = {
            c: profiles[c].histogram.coarse_buckets(_option_for(c, options.bins, DEFAULT_BINS))
            for c in pending
        }
        if not (pending := [column for column in pending if len(coarse[column])]):
            return
        ends = [
            (profiles[c].histogram.low[coarse[c]], profiles[c].histogram.high[coarse[c]]) for c in pending
        ]
        for column, parts in zip(pending, rows.aggregate_columns(Split(pending, ends)), strict=True):
            spread = profiles[column]
            profiles[column] = _Spread(spread.histogram.with_split(coarse[column], parts), spread.finite_ends)


def _ordered_feature(column: Column, spread: _Spread, options: DataOptions) -> Feature:
    if column.name in options.borders:
        return Feature(column, "range", given_borders(column, options.borders[column.name]), given=True)
    histogram, bins = spread.histogram, int(_option_for(column, options.bins, DEFAULT_BINS))
    if len(histogram.low) <= bins and np.array_equal(histogram.low, histogram.high):
        return Feature(column, "value", histogram.low.tolist())
    if _option_for(column, options.binning, "quantile") == "width":
        return Feature(column, "range", width_borders(column, spread.finite_ends, bins))
    return Feature(column, "range", quantile_borders(histogram, bins))


def _category(column: Column, categories: Categories, rows: int, least_rows: float) -> Feature:
    feature = Feature(column, "category", [])
    categories.extend(feature, least_rows)
    if not categories.unlisted:
        counts = [categories.missing, *(categories.counts[value] for value in feature.points)]
        feature.counts = [*counts, rows - sum(counts)]
    return feature
