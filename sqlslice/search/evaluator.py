"""Gets sums that the lattice lacks from the rows, by the cheapest plan, and stores them."""

from collections.abc import Iterator, Sequence

import numpy as np

from sqlslice.arrays import Array, batches, unique_rows
from sqlslice.bins.predicates import NONE
from sqlslice.engines.binned import EVERYWHERE, Conditions, Cover, Encoder
from sqlslice.engines.bitmaps import CountBits
from sqlslice.engines.cubes import Grid, SumCells
from sqlslice.engines.patterns import SLICES_PER_PATTERN, SumPatterns
from sqlslice.engines.rows import Answer, Question, Rows
from sqlslice.search.cube import Cube, cube_pays
from sqlslice.search.lattice import Lattice
from sqlslice.search.slices import Slices, as_tuples, levels_of, stack

_CELLS_PER_QUESTION = 2_000_000
# Packing a range's bitmap costs about as much as counting this many candidates.
_RANGE_PACKING = 8


class RowsNeeded(Exception):
    """The stored state alone cannot answer."""


class Evaluator:
    """Without `rows` it raises RowsNeeded at the first question."""

    def __init__(self, lattice: Lattice, rows: Rows | None, encoder: Encoder) -> None:
        self.lattice, self._rows, self._encoder = lattice, rows, encoder
        self._conditions = Conditions(lattice.predicates)

    def without_rows(self) -> "Evaluator":
        return Evaluator(self.lattice, None, self._encoder)

    def count_bits(self, predicates: Array, cover: Cover = EVERYWHERE) -> Slices:
        question = CountBits(self._conditions, self.lattice.scale, predicates, cover)
        return Slices(predicates, self._ask(question))

    def cubes(self, grids: Sequence[Grid]) -> Iterator[Cube]:
        for grid, cells in zip(grids, self.cells(grids), strict=True):
            yield Cube(grid, cells)

    def cells(self, grids: Sequence[Grid]) -> Iterator[Array]:
        sizes = np.array([grid.cells for grid in grids], int)
        for batch in batches(sizes, _CELLS_PER_QUESTION):
            cells = self._ask(SumCells(self._conditions, self.lattice.scale, grids[batch]))
            yield from np.split(cells, sizes[batch].cumsum()[:-1], axis=1)

    def patterns(self, predicates: Array, covers: Sequence[Cover] = ()) -> tuple[Array, Array]:
        """Exact sums and largest errors. Numbers after the last predicate's stand for the covers."""
        conditions = Conditions(self.lattice.predicates, covers)
        distinct, inverse = unique_rows(predicates % len(conditions), len(conditions))
        sums, peaks = self._ask(SumPatterns(conditions, self.lattice.scale, distinct))
        return sums[:, inverse], peaks[inverse]

    def store_exact(self, predicates: Array, covered: Array, cover: Cover) -> None:
        """Store exact sums of `predicates` in the whole table, and of `covered` within the cover."""
        number = np.full((len(covered), 1), len(self.lattice.predicates) if cover else NONE, np.int32)
        sums, peaks = self.patterns(stack([predicates, np.hstack([covered, number])]), [cover])
        whole = len(predicates)
        self.lattice.put(Slices(predicates, sums[:, :whole]))
        self.lattice.put(Slices(covered, sums[:, whole:]), cover)
        self.lattice.peaks.update(zip(as_tuples(predicates), peaks[:whole].tolist(), strict=True))

    def store(self, predicates: Array, cover: Cover = EVERYWHERE) -> None:
        """Store sums, or bounds on them, for slices of any levels."""
        grids, rest = self._plan(predicates, cover)
        for cube in self.cubes(grids):
            self.lattice.put_cube(cube)
        if cover and 0 < len(rest) <= SLICES_PER_PATTERN:
            self.store_exact(rest[:0], rest, cover)
        elif len(rest):
            self.lattice.put(self.count_bits(rest, cover), cover)

    def grid(self, features: tuple[int, ...], codes: Sequence[int], cover: Cover = EVERYWHERE) -> Grid:
        """A grid that tells these codes apart, and for ordered features all codes."""
        described = [self.lattice.predicates.features[feature] for feature in features]
        widths = (
            needed if f.kind == "category" else f.other + 1
            for f, needed in zip(described, codes, strict=True)
        )
        return Grid(features, tuple(widths), cover)

    def _plan(self, predicates: Array, cover: Cover) -> tuple[list[Grid], Array]:
        """The cubes that pay, and the slices that they leave."""
        catalog, levels = self.lattice.predicates, levels_of(predicates)
        is_range = (catalog.low != catalog.high)[predicates[:, 0]] & (levels == 1)
        work = np.where(is_range, _RANGE_PACKING, 1)
        grids, left = [], np.ones(len(predicates), bool)
        for level in np.unique(levels[levels > 0]).tolist():
            places = np.flatnonzero(levels == level)
            for features, codes, members in self.lattice.column_sets(predicates[places, :level]):
                grid = self.grid(features, codes, cover)
                if cube_pays(self.lattice.rows, work[places[members]].sum(), np.array(float(grid.cells))):
                    grids.append(grid)
                    left[places[members]] = False
        return grids, predicates[left]

    def _ask(self, question: Question[Answer]) -> Answer:
        if self._rows is None:
            raise RowsNeeded
        return self._rows.measure(self._encoder, question)
