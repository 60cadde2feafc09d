"""Exact order statistics in bounded memory: buckets are split until each needed one is a single value."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, in_threads
from sqlslice.bins.columns import Column, keys_of, tally
from sqlslice.engines.rows import Survey

_LISTED_VALUES = 4096
_CUTS = 16384


@dataclass(frozen=True)
class Histogram:
    """Buckets in order, each with its least and greatest key and its rows."""

    low: Array
    high: Array
    counts: Array
    repeats: bool = True  # false if no chunk holds a key twice

    @classmethod
    def of(cls, keys: Array, whole: bool) -> "Histogram":
        """If the keys are not the whole column and are too many to list, one bucket takes them all."""
        values, counts = tally(keys)
        histogram = cls(values, values, counts, len(values) < len(keys))
        return histogram if whole or len(values) <= _LISTED_VALUES else histogram._lumped()

    def merge(self, other: "Histogram") -> "Histogram":
        low, high, counts = (np.concatenate(pair) for pair in zip(self._arrays, other._arrays, strict=True))
        both = Histogram(low, high, counts, self.repeats or other.repeats)
        values, places = np.unique(low, return_inverse=True)
        if len(values) > _LISTED_VALUES or (low != high).any():
            return both._lumped()
        counts = np.bincount(places, counts).astype(np.int64)
        return Histogram(values, values, counts, bool(counts.max(initial=0) > 1))

    def quantile_buckets(self, bins: int) -> Array:
        ranks = np.arange(1, bins) * int(self.counts.sum()) // bins
        return self.counts.cumsum().searchsorted(ranks, "right")

    def coarse_buckets(self, bins: int) -> Array:
        """The buckets that hold a quantile among other values."""
        buckets = np.unique(self.quantile_buckets(bins))
        return buckets[self.low[buckets] != self.high[buckets]]

    def cuts(self, buckets: Array) -> Array:
        """Keys at which to split these buckets further, leaving the others as they are."""
        shares = np.linspace(0, 1, _CUTS // len(buckets), endpoint=False)
        cuts = [self.low, self.high[buckets]]
        for low, high in zip(self.low[buckets], self.high[buckets], strict=True):
            if self.low.dtype.kind == "f":
                inside = np.nan_to_num(low) * (1 - shares) + np.nan_to_num(high) * shares
            else:
                inside = (shares * (int(high) - int(low))).astype(np.uint64) + low.astype(np.uint64)
            cuts.append(inside.astype(self.low.dtype).clip(low, high))
        return np.unique(np.concatenate(cuts))

    @property
    def _arrays(self) -> tuple[Array, Array, Array]:
        return self.low, self.high, self.counts

    def _lumped(self) -> "Histogram":
        return Histogram(
            self.low.min(keepdims=True),
            self.high.max(keepdims=True),
            self.counts.sum(keepdims=True),
            self.repeats,
        )


class Split(Survey[list[Histogram]]):
    """Histograms with a bucket from each cut to the next. The keys of an empty bucket mean nothing."""

    def __init__(self, columns: list[Column], cuts: list[Array]) -> None:
        self.columns = [column.sql for column in columns]
        self._cuts = cuts

    def answer(self, chunk: pa.Table, first_row: int, threads: int) -> list[Histogram]:
        def split(place: int) -> Histogram:
            keys, cuts = np.sort(keys_of(chunk.column(place))[0]), self._cuts[place]
            starts = np.append(keys.searchsorted(cuts), len(keys))
            keys = np.append(keys, cuts[:1]) + keys.dtype.type(0)
            return Histogram(keys[starts[:-1]], keys[starts[1:] - 1], np.diff(starts))

        return in_threads(split, range(len(self._cuts)), len(chunk), threads)

    def merge(self, first: list[Histogram], second: list[Histogram]) -> list[Histogram]:
        return [self._merge(a, b) for a, b in zip(first, second, strict=True)]

    @staticmethod
    def _merge(a: Histogram, b: Histogram) -> Histogram:
        low = np.where((a.counts == 0) | ((b.counts > 0) & (b.low < a.low)), b.low, a.low)
        high = np.where((a.counts == 0) | ((b.counts > 0) & (b.high > a.high)), b.high, a.high)
        return Histogram(low, high, a.counts + b.counts)


def without_empty_buckets(histogram: Histogram) -> Histogram:
    filled = histogram.counts > 0
    return Histogram(histogram.low[filled], histogram.high[filled], histogram.counts[filled])
