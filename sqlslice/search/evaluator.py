"""Gets sums that the lattice lacks from the rows, by the cheapest plan, and stores them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Any, NoReturn

import numpy as np

from sqlslice.arrays import Array, batches, unique_rows
from sqlslice.backends.backend import BinnedAggregate
from sqlslice.backends.binned import EVERYWHERE, Conditions, Cover
from sqlslice.backends.bitmaps import CountBits
from sqlslice.backends.cubes import Grid, SumCells
from sqlslice.backends.patterns import SLICES_PER_PATTERN, SumPatterns
from sqlslice.backends.scale import ERROR, SIZE, SLACK, SQUARE
from sqlslice.search.costs import cubes_pay
from sqlslice.search.cube import Cube
from sqlslice.search.lattice import UNKNOWN_SIZE, Lattice
from sqlslice.search.slices import ColumnSets, Slices, as_tuples, levels_of, stack

# Puts a question to some rows.
Ask = Callable[[BinnedAggregate[Any]], Any]

_CELLS_PER_QUESTION = 2_000_000
# Packing a range's bitmap costs about as much as counting this many candidates.
_RANGE_PACKING = 8


class RowsNeeded(Exception):
    """The stored state alone cannot answer."""


def _refuse(question: BinnedAggregate[Any]) -> NoReturn:
    raise RowsNeeded


class Evaluator:
    def __init__(self, lattice: Lattice, ask: Ask, squares: bool = True) -> None:
        self.lattice, self.ask = lattice, ask
        self._squares = squares
        self._conditions = Conditions(lattice.predicates)
        self._least_widths = [0 if f.kind == "category" else f.other + 1 for f in lattice.predicates.features]

    def without_rows(self) -> "Evaluator":
        return Evaluator(self.lattice, _refuse, self._squares)

    def sums(self, predicates: Array, cover: Cover = EVERYWHERE) -> Slices:
        """Sums slice by slice: exact for a few slices, and perhaps bounds for many."""
        if len(predicates) <= SLICES_PER_PATTERN:
            return Slices(predicates, self.patterns(self.within(predicates, cover, [cover]), [cover])[0])
        question = CountBits(self._conditions, self.lattice.scale, predicates, cover, self._squares)
        return Slices(predicates, self.ask(question))

    def screened(self, predicates: Array, most_error: Array) -> Slices:
        """Bounds on the error sums from the few rows with high errors. The sizes stay unknown."""
        sums = self.ask(
            CountBits(self._conditions, self.lattice.scale, predicates, squares=False, tails_only=True)
        )
        sums[SIZE], sums[SQUARE], sums[ERROR] = UNKNOWN_SIZE, 0, np.minimum(sums[ERROR], most_error)
        sums[SLACK] = sums[ERROR] + 1
        return Slices(predicates, sums)

    def store_refined(self, predicates: Array) -> None:
        """Store bounds so close that few of these slices will need exact sums."""
        question = CountBits(
            self._conditions, self.lattice.scale, predicates, squares=self._squares, refinements=2
        )
        self.lattice.put(Slices(predicates, self.ask(question)))

    def cubes(self, grids: Sequence[Grid]) -> Iterator[Cube]:
        for grid, cells in zip(grids, self.cells(grids), strict=True):
            yield Cube(grid, cells)

    def cells(self, grids: Sequence[Grid]) -> Iterator[Array]:
        sizes = np.array([grid.cells for grid in grids], int)
        for batch in batches(sizes, _CELLS_PER_QUESTION):
            cells = self.ask(SumCells(self._conditions, self.lattice.scale, grids[batch]))
            yield from np.split(cells, sizes[batch].cumsum()[:-1], axis=1)

    def patterns(self, predicates: Array, covers: Sequence[Cover] = ()) -> tuple[Array, Array]:
        """Exact sums and largest errors. Numbers after the last predicate's stand for the covers."""
        conditions = Conditions(self.lattice.predicates, covers)
        predicates = stack([predicates], least_level=1)
        distinct, inverse = unique_rows(predicates % len(conditions), len(conditions))
        sums, peaks = self.ask(SumPatterns(conditions, self.lattice.scale, distinct))
        return sums[:, inverse], peaks[inverse]

    def store_exact(self, predicates: Array, covered: Array, cover: Cover) -> None:
        """Store exact sums of `predicates` in the whole table, and of `covered` within the cover."""
        sums, peaks = self.patterns(stack([predicates, self.within(covered, cover, [cover])]), [cover])
        whole = len(predicates)
        self.lattice.put(Slices(predicates, sums[:, :whole]))
        self.lattice.put(Slices(covered, sums[:, whole:]), cover)
        self.lattice.peaks.update(zip(as_tuples(predicates), peaks[:whole].tolist(), strict=True))

    def store(self, predicates: Array, cover: Cover = EVERYWHERE) -> None:
        """Store sums, or bounds on them, for slices of any levels."""
        few = cover and len(predicates) <= SLICES_PER_PATTERN
        grids, rest = ([], predicates) if few else self._plan(predicates, cover)
        for cube in self.cubes(grids):
            self.lattice.put_cube(cube)
        if len(rest):
            self.lattice.put(self.sums(rest, cover), cover)

    def grid(self, features: tuple[int, ...], codes: Sequence[int], cover: Cover = EVERYWHERE) -> Grid:
        """A grid that tells these codes apart, and for ordered features all codes."""
        widths = map(max, codes, map(self._least_widths.__getitem__, features))
        return Grid(features, tuple(widths), cover)

    def within(self, predicates: Array, cover: Cover, covers: Sequence[Cover]) -> Array:
        """The slices with one of a question's covers as a further condition."""
        if not cover:
            return predicates
        number = len(self.lattice.predicates) + covers.index(cover)
        return np.hstack([predicates, np.full((len(predicates), 1), number, np.int32)])

    def _plan(self, predicates: Array, cover: Cover) -> tuple[list[Grid], Array]:
        """The cubes that pay, and the slices that they leave."""
        catalog, levels = self.lattice.predicates, levels_of(predicates)
        grids, set_of = list[Grid](), np.empty(len(predicates), int)
        for level in np.unique(levels).tolist():
            places = np.flatnonzero(levels == level)
            sets = ColumnSets.of(predicates[places, :level], catalog)
            set_of[places[sets.order]] = len(grids) + np.arange(len(sets.counts)).repeat(sets.counts)
            grids += [self.grid(*needed, cover) for needed in zip(sets.features, sets.codes, strict=True)]
        # Single bins will be packed for the next level anyway, but ranges may never be.
        is_range = catalog.is_range[predicates[:, 0]] & (levels == 1)
        work = np.bincount(set_of, np.where(is_range, _RANGE_PACKING, 1))
        unpacked = len(np.unique(predicates)) if cover or is_range.any() else 0
        pays = cubes_pay(self.lattice, np.array([grid.cells for grid in grids], float), 0, work, unpacked)
        return list(compress(grids, pays)), predicates[~pays[set_of]]
