"""Keeps every stored sum current by reading only the rows that were added or removed."""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.bins.predicates import NONE
from sqlslice.engines.binned import Conditions, Encoder
from sqlslice.engines.bitmaps import CountBits
from sqlslice.engines.census import Totals
from sqlslice.engines.rows import Rows
from sqlslice.engines.scale import ERROR, LOW_TAIL, SIZE, SLACK, SQUARE
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.lattice import Lattice
from sqlslice.search.slices import Slices, as_rows, stack

# Up to this many exact sums are kept exact under a delta whose errors take many values.
_KEPT_EXACT = 1024
_SLICES_PER_QUESTION = 1_000_000


def apply_delta(lattice: Lattice, rows: Rows, encoder: Encoder, totals: Totals, sign: int) -> None:
    """Add (sign 1) or remove (sign -1) rows with these totals."""
    evaluator = Evaluator(lattice, rows, encoder)
    _update_levels(lattice, evaluator, rows, encoder, sign)
    _update_peaks(lattice, evaluator, totals.peak, sign)
    lattice.totals = lattice.totals + sign * totals.sums
    lattice.spread = lattice.spread + sign * totals.spread
    cubes = list(lattice.cubes.values())
    for cube, cells in zip(cubes, evaluator.cells([cube.grid for cube in cubes]), strict=True):
        if cells[SIZE].any():
            cube.add(sign * cells)


def _update_levels(lattice: Lattice, evaluator: Evaluator, rows: Rows, encoder: Encoder, sign: int) -> None:
    levels = {key: level for key, level in lattice.levels.items() if len(level.slices)}
    if not levels:
        return
    # A cover is one more condition, so that a single question serves all of them.
    covers = list(dict.fromkeys(cover for cover, _ in levels if cover))
    parts = []
    for (cover, _), level in levels.items():
        number = np.full(
            (len(level.slices), int(bool(cover))),
            len(lattice.predicates) + covers.index(cover) if cover else NONE,
        )
        parts.append(np.hstack([level.slices.predicates, number]))
    stored = Slices(stack(parts), np.hstack([level.slices.sums for level in levels.values()]))
    conditions = Conditions(lattice.predicates, covers)
    change = np.hstack(
        [
            rows.measure(
                encoder,
                CountBits(conditions, lattice.scale, stored.predicates[start : start + _SLICES_PER_QUESTION]),
            )
            for start in range(0, len(stored), _SLICES_PER_QUESTION)
        ]
    )
    spoiled = np.flatnonzero((change[SLACK] > 0) & (stored.sums[SLACK] == 0))
    if 0 < len(spoiled) <= _KEPT_EXACT:
        change[:, spoiled], _ = evaluator.patterns(stored.predicates[spoiled], covers)
    ends = np.cumsum([len(part) for part in parts])[:-1]
    for level, part in zip(levels.values(), np.split(change, ends, axis=1), strict=True):
        level.unchanged &= part[SIZE] == 0
        level.saved &= not part[SIZE].any()
        _add(level.slices.sums, part, sign)


def _add(sums: Array, change: Array, sign: int) -> None:
    if sign > 0:
        sums += change
        return
    # An upper bound may lose only what the removed rows surely had.
    sums -= change
    sums[ERROR] += change[SLACK]
    sums[LOW_TAIL:SLACK] += change[SLACK]
    sums[SLACK] += 2 * change[SLACK]
    sums[SQUARE, change[SLACK] > 0] = 0


def _update_peaks(lattice: Lattice, evaluator: Evaluator, delta_peak: float, sign: int) -> None:
    if sign > 0:
        lattice.peak_bound = max(lattice.peak_bound, delta_peak)
    exposed = [
        part for part, peak in lattice.peaks.items() if delta_peak > peak or (delta_peak == peak and sign < 0)
    ]
    if not exposed:
        return
    _, peaks = evaluator.patterns(stack([as_rows(exposed), np.empty((0, 1), np.int32)]))
    for part, peak in zip(exposed, peaks.tolist(), strict=True):
        if sign > 0:
            lattice.peaks[part] = max(lattice.peaks[part], peak)
        elif peak >= lattice.peaks[part] > 0:
            del lattice.peaks[part]
