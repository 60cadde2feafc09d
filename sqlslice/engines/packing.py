"""Packs a chunk into bitmap blocks: one bit per row and condition, with like rows side by side."""

from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array, batches, in_threads
from sqlslice.engines.binned import Binned, Conditions
from sqlslice.engines.scale import Scale

WORD_ROWS = 64
_MAX_CLASSES = 128
_SLAB_VALUES = 1 << 20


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


def lay_out(chunk: Binned, scale: Scale) -> Layout:
    units = scale.units(chunk.errors)
    classes = _error_classes(units)
    counts = np.bincount(classes)
    # Wide blocks cost less per row, but more to plan and to pad.
    words = 2 ** int(np.clip(np.log2(len(chunk) / max(len(counts), 24) / 128), 0, 4))
    block_rows = words * WORD_ROWS
    order = np.argsort(_likeness(chunk.codes, classes)) if len(chunk) > 4096 else np.argsort(classes)
    padding = -counts % block_rows
    ends = np.repeat(counts.cumsum(), padding)
    rows = np.insert(order, ends, order[ends - 1]).reshape(-1, block_rows)
    filled = np.insert(np.ones(len(order), bool), ends, False).reshape(-1, block_rows)
    block_units = units[rows]
    return Layout(rows, filled, block_units.min(axis=1), block_units.max(axis=1))


def pack(chunk: Binned, layout: Layout, conditions: Conditions, wanted: Array, threads: int) -> Array:
    """The bits of the wanted conditions, as conditions × blocks × words."""
    rows = layout.rows.ravel()
    codes = np.empty((len(chunk.codes), len(rows)), chunk.codes.dtype)
    uses_covers = len(conditions.covers) > 1
    features = range(len(codes)) if uses_covers else np.unique(conditions.feature[wanted[:-1]]).tolist()
    if len(rows) < 4096:
        codes = chunk.codes.take(rows, axis=1)
    else:
        in_threads(
            lambda place: chunk.codes[place].take(rows, out=codes[place], mode="clip"),
            features,
            len(rows),
            threads,
        )
    filled = _words(layout.filled.ravel())
    bits = np.empty((len(wanted), len(filled)), np.int64)

    def pack_slab(slab: slice) -> None:
        np.bitwise_and(_words(conditions.select(codes, wanted[slab])), filled, out=bits[slab])

    slabs = list(batches(np.full(len(wanted), len(rows)), _SLAB_VALUES))
    in_threads(pack_slab, slabs, _SLAB_VALUES // 8, threads)
    return bits.reshape(len(wanted), -1, layout.words)


def _words(masks: Array) -> Array:
    return np.packbits(masks, axis=-1, bitorder="little").view(np.int64)


def _error_classes(units: Array) -> Array:
    """A class for each error if they are few; else the classes that keep the bounds on sums tightest."""
    ordered = np.sort(units)
    gaps = np.diff(ordered)
    most = int(np.clip(len(units) // 256, 64, _MAX_CLASSES))
    if np.count_nonzero(gaps) < most:
        borders = ordered[1:][gaps > 0]
    else:
        # Rows times width is the same in every class if each spans the same sum of root gaps.
        position = np.sqrt(gaps).cumsum()
        borders = np.unique(ordered[1:][position.searchsorted(np.arange(1, most) * (position[-1] / most))])
    if len(borders) == 1:
        return (units >= borders[0]).view(np.uint8)
    return borders.searchsorted(units, "right").astype(np.uint8)


def _likeness(codes: Array, classes: Array) -> Array:
    """A sort key that gathers the rows in which a feature departs from its usual value, rarest first."""
    sample = codes[:, :: max(codes.shape[1] // 1024, 1)]
    usual = np.sort(sample, axis=1)[:, sample.shape[1] // 2]  # a value with a majority is the median
    departures = (sample != usual[:, None]).mean(axis=1)
    features = [place for place in np.argsort(departures)[:56] if departures[place] < 0.7]
    key_bytes = np.zeros((8, codes.shape[1]), np.uint8)
    key_bytes[7] = classes
    for rank, feature in enumerate(features):
        byte = key_bytes[6 - rank // 8]
        byte += byte
        byte += (codes[feature] != usual[feature]).view(np.uint8)
    return np.ascontiguousarray(key_bytes.T).view("<u8").ravel()
