"""Packs a chunk into bitmap blocks: one bit per row and condition, with like rows side by side."""

from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array, batches, in_threads
from sqlslice.backends.binned import Conditions
from sqlslice.measures.summands import two_valued

WORD_ROWS = 64
_MAX_CLASSES = 128
_PURE_CLASSES = 64
_FEWEST_BLOCKS = 48
_WORDS = (1, 2, 4, 8, 16)
_BLOCK_COST = 10  # of joining and summing a block, in words that could be counted instead
_MASK_VALUES = 1 << 18
_SORTED_ROWS = 4096
_DROPPED_BITS = 16
_SAMPLED_ROWS = 1 << 14


@dataclass(frozen=True)
class Layout:
    """Which row stands at each bit. A block never mixes classes of error, so its errors are close."""

    rows: Array  # blocks × rows per block
    filled: Array  # the same shape; false for the padding that ends a class
    lowest: Array  # per block, in error units
    highest: Array

    @property
    def words(self) -> int:
        return self.rows.shape[1] // WORD_ROWS

    def residuals(self, units: Array) -> Array:
        """What each row's error has above the lowest of its block."""
        floors = np.empty_like(units)
        floors[self.rows] = self.lowest[:, None]
        return units - floors


def most_classes(rows: int) -> int:
    return int(np.clip(np.sqrt(rows) / 3, 8, _MAX_CLASSES))


def lay_out(codes: Array, units: Array, most: int, many_candidates: bool) -> Layout:
    """With about so many classes at the most."""
    classes = _error_classes(units, most)
    counts = np.bincount(classes)
    # Wide blocks cost less per row, but more to pad and to plan, which matters while candidates are few.
    widest = len(units) / (1 if many_candidates else _FEWEST_BLOCKS * WORD_ROWS)
    words = min(
        (words for words in _WORDS if words <= max(widest, 1)),
        key=lambda words: np.ceil(counts / (words * WORD_ROWS)).sum() * (words + _BLOCK_COST),
    )
    block_rows = words * WORD_ROWS
    order = np.lexsort([*_clustering_keys(codes), classes])
    padding = -counts % block_rows
    ends = np.repeat(counts.cumsum(), padding)
    rows = np.insert(order, ends, order[ends - 1]).reshape(-1, block_rows)
    filled = np.insert(np.ones(len(order), bool), ends, False).reshape(-1, block_rows)
    block_units = units[rows]
    return Layout(rows, filled, block_units.min(axis=1), block_units.max(axis=1))


def pack(unsorted: Array, layout: Layout, conditions: Conditions, wanted: Array, threads: int) -> Array:
    """The bits of the wanted conditions on these codes, as conditions × blocks × words."""
    rows = layout.rows.ravel()
    codes = np.empty((len(unsorted), len(rows)), unsorted.dtype)
    features = conditions.features(wanted)
    if len(rows) < 4096:
        codes = unsorted.take(rows, axis=1)
    else:
        in_threads(
            lambda place: unsorted[place].take(rows, out=codes[place], mode="clip"),
            features,
            len(rows),
            threads,
        )
    filled = _words(layout.filled.ravel())
    bits = np.empty((len(wanted), len(filled)), np.int64)

    def pack_batch(part: slice) -> None:
        np.bitwise_and(_words(conditions.select(codes, wanted[part])), filled, out=bits[part])

    parts = list(batches(np.full(len(wanted), len(rows)), _MASK_VALUES))
    in_threads(pack_batch, parts, _MASK_VALUES // 4, threads)
    return bits.reshape(len(wanted), -1, layout.words)


def _words(masks: Array) -> Array:
    return np.packbits(masks, axis=-1, bitorder="little").view(np.int64)


def _error_classes(units: Array, most: int) -> Array:
    """A class for each error if they are few; else the classes that keep the bounds on sums tightest."""
    if (is_high := two_valued(units)) is not None:
        return is_high
    heights = (units - units.min()).astype(np.float32)
    # A sample stands for most rows, but the few highest errors have the widest gaps and so all count.
    stride = len(units) // _SAMPLED_ROWS + 1
    sample = np.sort(heights[::stride])
    sample = sample[: len(sample) - len(sample) // 128]
    ordered = np.append(sample, np.sort(heights[heights > sample[-1]]))
    gaps = np.diff(ordered)
    gaps[: len(sample) - 1] *= stride
    if np.count_nonzero(gaps) < _PURE_CLASSES and len(borders := np.unique(units)[1:]) < _PURE_CLASSES:
        return borders.searchsorted(units, "right").astype(np.uint8)
    # Rows times width is the same in every class if each spans the same sum of root gaps.
    position = np.sqrt(gaps).cumsum(dtype=float)
    borders = ordered[1:][position.searchsorted(np.arange(1, most) * (position[-1] / most))]
    # The leading bits of a float sort as it does, so a table over them stands in for a binary search.
    keys, middle = borders.view(np.uint32) >> _DROPPED_BITS, len(sample) // 2
    if sample[middle * 3 // 4] == sample[middle]:  # a frequent error gets a class to itself
        usual = sample[middle].view(np.uint32) >> _DROPPED_BITS
        keys = np.union1d(keys, [usual, usual + 1])
    table = keys.searchsorted(np.arange(1 << 32 - _DROPPED_BITS), "right")
    return table.astype(np.uint8).take(heights.view(np.uint32) >> _DROPPED_BITS)


def _clustering_keys(codes: Array) -> list[Array]:
    """Sort keys, weakest first, that gather the rows in which a feature departs from its usual value."""
    if codes.shape[1] < _SORTED_ROWS:
        return []
    sample = codes[:, :: codes.shape[1] // 1024]
    usual = np.sort(sample, axis=1)[:, sample.shape[1] // 2]  # a value with a majority is the median
    share = (sample != usual[:, None]).mean(axis=1)
    rarest_first = [feature for feature in np.argsort(share).tolist() if share[feature] < 0.7]
    # Sort rows by the rarest column in which they differ from its usual value, then by the common ones.
    rare, common = rarest_first[:-8][:255], rarest_first[-8:]
    named, bits = np.zeros((2, codes.shape[1]), np.uint8)
    for name, feature in enumerate(reversed(rare), 1):
        np.maximum(named, (codes[feature] != usual[feature]).view(np.uint8) * np.uint8(name), out=named)
    for feature in common:
        bits += bits + (codes[feature] != usual[feature]).view(np.uint8)
    return [bits] * bool(common) + [named] * bool(rare)
