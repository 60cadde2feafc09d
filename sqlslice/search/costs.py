"""Chooses between a cube and single candidates for each set of columns. All costs are in nanoseconds."""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.cubes import scan_cost
from sqlslice.backends.packing import most_classes
from sqlslice.search.lattice import Lattice

MAX_CELLS = 1 << 20


def cubes_pay(
    lattice: Lattice, cells: Array, combinations: Array | int, singles: Array, unpacked: int
) -> Array:
    """Marks the sets that are cheaper as cubes than as so many single candidates each.

    `unpacked` counts the predicates that would be packed into bitmaps for these candidates alone.
    """
    rows = lattice.rows
    as_cubes = scan_cost(rows, cells) + 30_000 + 30 * cells + 6 * combinations
    as_cubes[cells > MAX_CELLS] = np.inf
    savings = singles * (400 + rows / 50 + 50 * min(lattice.error_classes, most_classes(rows))) - as_cubes
    # Either plan has a fixed cost, which is spared if the other takes all sets.
    grouping, packing = 4_000_000 + 15 * rows, unpacked and 4_000_000 + rows * (30 + unpacked / 3)
    pays = savings > 0
    if packing > -savings[~pays].sum() and savings.sum() + packing > grouping:
        return np.ones(len(cells), bool)
    return pays & (savings[pays].sum() > grouping)
