"""Keeps every stored sum current by reading only the rows that were added or removed."""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.binned import Conditions
from sqlslice.backends.bitmaps import CountBits
from sqlslice.backends.census import Totals
from sqlslice.backends.scale import ERROR, LOW_TAIL, SIZE, SLACK, SQUARE
from sqlslice.search.evaluator import Ask, Evaluator
from sqlslice.search.lattice import Lattice
from sqlslice.search.slices import as_rows, stack

# Up to this many exact sums are kept exact under a delta whose errors take many values.
_KEPT_EXACT = 1024
_SLICES_PER_QUESTION = 1_000_000


def apply_delta(lattice: Lattice, ask: Ask, totals: Totals, sign: int) -> None:
    """Add (sign 1) or remove (sign -1) the rows that `ask` asks, which have these totals."""
    evaluator = Evaluator(lattice, ask)
    update_levels(evaluator, sign)
    if totals.rows is None:
        for level in lattice.levels.values():
            level.saved = False
    else:
        lattice.recent.append((sign, totals.rows))
    _update_peaks(lattice, evaluator, totals.peak, sign)
    lattice.totals = lattice.totals + sign * totals.sums
    lattice.spread = lattice.spread + sign * totals.spread
    cubes = list(lattice.cubes.values())
    for cube, cells in zip(cubes, evaluator.cells([cube.grid for cube in cubes]), strict=True):
        if cells[SIZE].any():
            cube.add(sign * cells)


def update_levels(evaluator: Evaluator, sign: int) -> None:
    lattice = evaluator.lattice
    levels = {key: level for key, level in lattice.levels.items() if len(level.slices)}
    if not levels:
        return
    # A cover is one more condition, so that a single question serves all of them.
    covers = list(dict.fromkeys(cover for cover, _ in levels if cover))
    parts = [evaluator.within(level.slices.predicates, cover, covers) for (cover, _), level in levels.items()]
    predicates, conditions = stack(parts), Conditions(lattice.predicates, covers)
    questions = (
        CountBits(conditions, lattice.scale, predicates[start : start + _SLICES_PER_QUESTION])
        for start in range(0, len(predicates), _SLICES_PER_QUESTION)
    )
    change = np.hstack([evaluator.ask(question) for question in questions])
    was_exact = np.concatenate([level.slices.sums[SLACK] == 0 for level in levels.values()])
    spoiled = np.flatnonzero((change[SLACK] > 0) & was_exact)
    if 0 < len(spoiled) <= _KEPT_EXACT:
        change[:, spoiled], _ = evaluator.patterns(predicates[spoiled], covers)
    ends = np.cumsum([len(part) for part in parts])[:-1]
    for level, part in zip(levels.values(), np.split(change, ends, axis=1), strict=True):
        level.unchanged &= part[SIZE] == 0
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
    _, peaks = evaluator.patterns(as_rows(exposed))
    for part, peak in zip(exposed, peaks.tolist(), strict=True):
        if sign > 0:
            lattice.peaks[part] = max(lattice.peaks[part], peak)
        elif peak >= lattice.peaks[part] > 0:
            del lattice.peaks[part]
