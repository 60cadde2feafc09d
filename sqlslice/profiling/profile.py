"""One pass that profiles columns: the counts of unordered values, and histograms of ordered ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.features.columns import Column, keys_of
from sqlslice.profiling.categories import Categories
from sqlslice.profiling.fine_bins import TAIL_SHARES
from sqlslice.profiling.quantiles import Histogram, Split, quantile_ranks


@dataclass(frozen=True)
class OrderedProfile:
    histogram: Histogram
    finite_ends: tuple[Any, ...]

    @classmethod
    def of(cls, values: pa.ChunkedArray, bins: int | None) -> "OrderedProfile":
        """`bins` are given if the values are the whole column, which then needs no further pass."""
        keys, _ = keys_of(values)
        histogram = Histogram.of(keys, quantile_ranks(len(keys), bins, TAIL_SHARES) if bins else None)
        ends = np.append(histogram.low[:1], histogram.high[-1:])
        if not np.isfinite(ends).all():
            ends = keys[np.isfinite(keys)]
        return cls(histogram, (ends.min().item(), ends.max().item()) if len(ends) else ())

    def merge(self, other: "OrderedProfile") -> "OrderedProfile":
        ends = self.finite_ends + other.finite_ends
        return OrderedProfile(self.histogram.merge(other.histogram), (min(ends), max(ends)) if ends else ())

    def values(self, most: int) -> Array | None:
        """The distinct values, unless there are more than so many."""
        low, high = self.histogram.low, self.histogram.high
        return low if len(low) <= most and np.array_equal(low, high) else None


Profile = OrderedProfile | Categories


class _ProfileColumns(ColumnAggregate[list[Any]]):
    def __init__(self, bins: Mapping[Column, int], rows: int, least_rows: float) -> None:
        self.columns = [column.sql for column in bins]
        self._bins, self._rows = list(bins.items()), rows
        # What chunks leave unlisted then adds up to less than half of `least_rows`.
        self._share = least_rows / max(rows, 1) / 2

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> list[Any]:
        def profile(place: int) -> Profile:
            column, bins = self._bins[place]
            if bins:
                return OrderedProfile.of(chunk.column(place), bins if len(chunk) == self._rows else None)
            return Categories.of(column, chunk.column(place), self._share)

        return in_threads(profile, range(len(self._bins)), len(chunk), threads)

    def merge(self, first: list[Any], second: list[Any]) -> list[Any]:
        return [a.merge(b) for a, b in zip(first, second, strict=True)]


def profile_columns(bins: Mapping[Column, int], rows: Backend, least_rows: float) -> dict[Column, Any]:
    """Each column's profile. With 0 bins it is unordered, and lists at least the values with `least_rows`."""
    profiles = rows.aggregate_columns(_ProfileColumns(bins, len(rows), least_rows)) if bins else []
    return dict(zip(bins, profiles, strict=True))


def sharpen(profiles: dict[Column, Any], ranks: dict[Column, Array], rows: Backend) -> None:
    """Split the histograms of these columns until each of the ranks lies in a bucket of one value."""
    pending: Sequence[Column] = list(ranks)
    while True:
        coarse = {column: profiles[column].histogram.coarse_buckets(ranks[column]) for column in pending}
        if not (pending := [column for column in pending if len(coarse[column])]):
            return
        histograms = [profiles[column].histogram for column in pending]
        ends = [(own.low[coarse[c]], own.high[coarse[c]]) for c, own in zip(pending, histograms, strict=True)]
        for column, own, parts in zip(
            pending, histograms, rows.aggregate_columns(Split(pending, ends)), strict=True
        ):
            profiles[column] = replace(profiles[column], histogram=own.with_split(coarse[column], parts))
