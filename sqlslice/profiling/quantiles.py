"""Exact order statistics in bounded memory: buckets are split until each needed one is a single value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import ColumnAggregate
from sqlslice.features.columns import Column, bin_numbers, dense_offsets, keys_of

_LISTED_VALUES = 4096
_SPLIT_BITS = 14


def quantile_ranks(rows: int, bins: int, shares: Sequence[float] | Array = ()) -> Array:
    """The places, among the sorted keys, of the quantiles for so many bins and at further shares."""
    return np.append(np.arange(1, bins) * rows // bins, np.multiply(shares, rows).astype(int))


@dataclass(frozen=True)
class Histogram:
    """Buckets in order, each with its least and greatest key and its rows."""

    low: Array
    high: Array
    counts: Array
    repeats: bool = True  # false if no chunk holds a key twice

    @classmethod
    def of(cls, keys: Array, wanted: Array | None = None) -> "Histogram":
        """Keys that are too many to list share buckets. The keys at the `wanted` ranks keep their own."""
        if wanted is None and len(keys) > 4 * _LISTED_VALUES:
            head = cls.of(keys[: 4 * _LISTED_VALUES])
            # Sorting all keys could only show a repeat, which matters for whole numbers alone.
            if head.low[0] < head.high[0] and (head.repeats or keys.dtype.kind == "f"):
                return cls(keys.min(keepdims=True), keys.max(keepdims=True), np.array([len(keys)]))
        if dense := dense_offsets(keys):
            span, offsets = dense
            ordered = span.repeat(np.bincount(offsets))
        else:
            ordered = np.sort(keys)
        is_new = ordered[1:] != ordered[:-1]
        if (distinct := int(np.count_nonzero(is_new)) + 1) <= _LISTED_VALUES:
            starts = np.flatnonzero(is_new) + 1
        else:
            kept = ordered[[] if wanted is None else wanted]
            starts = np.concatenate([ordered.searchsorted(kept), ordered.searchsorted(kept, "right")])
        edges, zero = np.union1d(starts, [0, len(keys)]), keys.dtype.type(0)  # adding it turns -0.0 into 0.0
        return cls(
            ordered[edges[:-1]] + zero, ordered[edges[1:] - 1] + zero, np.diff(edges), distinct < len(keys)
        )

    def merge(self, other: "Histogram") -> "Histogram":
        low, high, counts = (np.concatenate(pair) for pair in zip(self._arrays, other._arrays, strict=True))
        both = Histogram(low, high, counts, self.repeats or other.repeats)
        values, places = np.unique(low, return_inverse=True)
        if len(values) > _LISTED_VALUES or (low != high).any():
            return both._lumped()
        counts = np.bincount(places, counts).astype(np.int64)
        return Histogram(values, values, counts, bool(counts.max(initial=0) > 1))

    def ranks(self, bins: int, shares: Sequence[float] | Array = ()) -> Array:
        return quantile_ranks(int(self.counts.sum()), bins, shares)

    def buckets_at(self, ranks: Array) -> Array:
        return self.counts.cumsum().searchsorted(ranks, "right")

    def coarse_buckets(self, ranks: Array) -> Array:
        """The buckets that hold one of these ranks among other values."""
        buckets = np.unique(self.buckets_at(ranks))
        return buckets[self.low[buckets] != self.high[buckets]]

    def with_split(self, buckets: Array, parts: "Histogram") -> "Histogram":
        """These buckets replaced by those of their parts that hold a row."""
        low, high, counts = (
            np.append(np.delete(own, buckets), new[parts.counts > 0])
            for own, new in zip(self._arrays, parts._arrays, strict=True)
        )
        order, zero = low.argsort(), low.dtype.type(0)  # adding zero turns -0.0 into 0.0
        return Histogram(low[order] + zero, high[order] + zero, counts[order])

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


class Split(ColumnAggregate[list[Histogram]]):
    """Splits some buckets of each column into equal parts by the bits of their keys, without sorting."""

    def __init__(self, columns: Sequence[Column], buckets: list[tuple[Array, Array]]) -> None:
        self.columns = [column.sql for column in columns]
        self._buckets = buckets  # their least and greatest keys

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> list[Histogram]:
        def split(place: int) -> Histogram:
            return _parts(keys_of(chunk.column(place))[0], *self._buckets[place])

        return in_threads(split, range(len(self._buckets)), len(chunk), threads)

    def merge(self, first: list[Histogram], second: list[Histogram]) -> list[Histogram]:
        return [
            Histogram(np.minimum(a.low, b.low), np.maximum(a.high, b.high), a.counts + b.counts)
            for a, b in zip(first, second, strict=True)
        ]


def _parts(keys: Array, low: Array, high: Array) -> Histogram:
    bucket = bin_numbers(keys, low[1:])
    inside = np.flatnonzero((keys >= low[0]) & (keys <= high.take(bucket)))
    keys, bucket = keys.take(inside), bucket.take(inside).astype(np.intp)
    first, each = _ordinals(low), (1 << _SPLIT_BITS) // len(low)
    steps = (_ordinals(high) - first) // np.uint64(each) + np.uint64(1)
    part = ((_ordinals(keys) - first.take(bucket)) // steps.take(bucket)).view(np.int64) + bucket * each
    parts = Histogram(high.repeat(each), low.repeat(each), np.bincount(part, minlength=len(low) * each))
    np.minimum.at(parts.low, part, keys)
    np.maximum.at(parts.high, part, keys)
    return parts


def _ordinals(keys: Array) -> Array:
    """Unsigned numbers whose differences count the possible keys between two keys."""
    if keys.dtype.kind != "f":
        return keys.astype(np.uint64)
    bits = np.add(keys, 0, dtype=float).view(np.int64)
    return (bits ^ ((bits >> 63) & (2**63 - 1))).view(np.uint64)
