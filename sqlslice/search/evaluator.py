"""Gets the sums that the cache lacks from the rows, and caches them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sqlslice.arrays import Array, batches, unique_rows
from sqlslice.backends.backend import Run
from sqlslice.backends.binned import EVERYWHERE, Conditions, Cover
from sqlslice.backends.patterns import SLICES_PER_PATTERN, merges_rows
from sqlslice.backends.requests import CubesRequest, Grid, SlicesRequest, SliceSums
from sqlslice.measures.sums import Sums
from sqlslice.search.cache import UNKNOWN_SIZE, WHOLE_TABLE, SliceCache
from sqlslice.search.cubes import Cube
from sqlslice.search.planner import choose_cubes
from sqlslice.search.slices import ColumnSets, Slices, as_rows, as_tuples, levels_of, stack

_CELLS_PER_REQUEST = 2_000_000
# Packing a range's bitmap costs about as much as counting this many candidates.
_RANGE_PACKING = 8


class Evaluator:
    def __init__(self, cache: SliceCache, run: Run, squares: bool = True) -> None:
        self.cache, self.run = cache, run
        self._squares = squares
        self._conditions = Conditions(cache.predicates)
        self.merged = merges_rows(cache.predicates, cache.table.rows)

    def sums(self, predicates: Array, **how: Any) -> Slices:
        """Sums slice by slice: exact for a few slices, and perhaps bounds for many."""
        how.setdefault("squares", self._squares)
        request = SlicesRequest(self.cache.summands, self._conditions, predicates, merged=self.merged, **how)
        return Slices(predicates, self.run(request).sums)

    def screened(self, predicates: Array, most_error: Array, is_hopeful: Callable[[Sums], Array]) -> Sums:
        """Read the few rows with high errors first, and the others only for the slices that stay hopeful.

        Of the other slices only bounds on the errors are known, and no size.
        """
        with_table = self.sums(stack([predicates, as_rows([WHOLE_TABLE])]), side="high").sums
        high, table = with_table[:-1], with_table[-1:]
        unread = self.cache.table.sums.error - (table.error - table.slack)
        sums = Sums(high.names, high.array.copy())
        sums.size, sums.square, sums.error = UNKNOWN_SIZE, 0, np.minimum(high.error + unread, most_error)
        sums.slack = sums.error + 1
        if len(rest := np.flatnonzero(is_hopeful(sums))):
            sums[rest] = high[rest] + self.sums(predicates[rest], side="low").sums
        return sums

    def cubes(self, grids: Sequence[Grid]) -> Iterator[Cube]:
        return map(Cube, grids, self.cells(grids))

    def cells(self, grids: Sequence[Grid]) -> Iterator[Sums]:
        sizes = np.array([grid.cells for grid in grids], int)
        for batch in batches(sizes, _CELLS_PER_REQUEST):
            cells = self.run(CubesRequest(self.cache.summands, self._conditions, grids[batch]))
            yield from (cells[start:end] for start, end in pairwise([0, *sizes[batch].cumsum().tolist()]))

    def exact(self, predicates: Array, covers: Sequence[Cover] = (), reported: bool = False) -> SliceSums:
        """Numbers after the last predicate's stand for the covers."""
        conditions = Conditions(self.cache.predicates, covers)
        distinct, inverse = unique_rows(stack([predicates], least_level=1) % len(conditions), len(conditions))
        request = SlicesRequest(
            self.cache.summands, conditions, distinct, exact=True, reported=reported, merged=self.merged
        )
        return SliceSums(*(part[inverse] for part in self.run(request)))

    def cache_exact(self, predicates: Array, covered: Array, cover: Cover, reported: bool = False) -> None:
        """Cache the exact sums of `predicates` in the whole table, and of `covered` within the cover."""
        found, whole = (
            self.exact(stack([predicates, self.within(covered, cover, [cover])]), [cover], reported),
            len(predicates),
        )
        assert found.max_error is not None and found.reported is not None
        self.cache.put(Slices(predicates, found.sums[:whole]))
        self.cache.put(Slices(covered, found.sums[whole:]), cover)
        self.cache.max_errors.update(zip(as_tuples(predicates), found.max_error.tolist(), strict=False))
        if reported:
            self.cache.reported.update(zip(as_tuples(predicates), found.reported.array.T, strict=False))

    def cache_sums(self, predicates: Array, cover: Cover = EVERYWHERE) -> None:
        """Cache sums, or bounds on them, for slices of any levels."""
        if cover and (self.merged or len(predicates) < SLICES_PER_PATTERN):
            # With the cover's own sums, which the list needs if it ends here.
            grids, singly = list[Grid](), stack([predicates, as_rows([WHOLE_TABLE])])
        else:
            grids, singly = self._split(predicates, cover)
        for cube in self.cubes(grids):
            self.cache.put_cube(cube)
        if len(singly):
            self.cache.put(self.sums(singly, within=cover), cover)

    def within(self, predicates: Array, cover: Cover, covers: Sequence[Cover]) -> Array:
        """The slices with one of a request's covers as a further condition."""
        if not cover:
            return predicates
        number = len(self.cache.predicates) + covers.index(cover)
        return np.hstack([predicates, np.full((len(predicates), 1), number, np.int32)])

    def _split(self, slices: Array, cover: Cover) -> tuple[list[Grid], Array]:
        """The cubes that pay, and the slices that they leave."""
        predicates, levels = self.cache.predicates, levels_of(slices)
        grids, singly = list[Grid](), np.ones(len(slices), bool)
        for level in np.unique(levels).tolist():
            places = np.flatnonzero(levels == level)
            own = slices[places, :level]
            sets = ColumnSets.of(own, predicates)
            # Single bins will be packed for the next level anyway, but ranges may never be.
            is_range = predicates.is_range[own[:, 0]] & (level == 1)
            work = np.bincount(sets.set_of, np.where(is_range, _RANGE_PACKING, 1))
            unpacked = len(np.unique(own)) if cover or is_range.any() else 0
            choice = choose_cubes(self.cache, sets.features, sets.cells, work, 0, unpacked, cover)
            grids += choice.missing
            singly[places] = ~choice.chosen[sets.set_of]
        return grids, slices[singly]
