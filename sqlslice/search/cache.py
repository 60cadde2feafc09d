"""The current sums of the slices and cubes that have been evaluated. Searches read and extend it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array, groups, locate, row_keys, tuples
from sqlslice.backends.binned import EVERYWHERE, Binned, Cover, Slice
from sqlslice.backends.requests import Grid
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import NONE, Predicates
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums
from sqlslice.measures.table import TableStatistics
from sqlslice.search.cubes import Cube, slice_sums
from sqlslice.search.slices import ColumnSets, Slices, levels_of

WHOLE_TABLE: Slice = ()
# The size of a slice that was ruled out by its errors alone. No delta can make it positive.
UNKNOWN_SIZE = -(1 << 60)
_MOST_PER_USED = 1.5


class Lookup(NamedTuple):
    slices: Slices
    found: Array
    unchanged: Array  # found, and the last delta had no row in it


class Level:
    """Cached slices with the same number of predicates, in order."""

    def __init__(self, slices: Slices, base: int) -> None:
        self.slices, self._base = slices, base
        self._keys = row_keys(slices.predicates, base)
        self.unchanged = np.zeros(len(slices), bool)  # the last delta had no row in the slice
        self.used = np.zeros(len(slices), bool)  # by the current search
        self.saved = not len(slices)

    def look_up(self, predicates: Array) -> Lookup:
        places, found = self._locate(predicates)
        if not found.any():
            return Lookup(
                Slices(predicates, Sums.zeros(self.slices.sums.names, len(predicates))), found, found.copy()
            )
        self.used[places[found]] = True
        sums = self.slices.sums[places]
        sums.array *= found
        return Lookup(Slices(predicates, sums), found, self.unchanged[places] & found)

    def count_by(self, sets: Array, predicates: Predicates, features: int) -> Array:
        """How many slices are cached on each of these sorted sets of features."""
        places, found = locate(
            row_keys(sets, features), row_keys(predicates.feature[self.slices.predicates], features)
        )
        return np.bincount(places[found], minlength=len(sets))

    def put(self, slices: Slices) -> None:
        """Cache distinct slices, given in order. Of two sums for one slice, the tighter stays."""
        places, found = self._locate(slices.predicates)
        old = np.flatnonzero(found)
        tighter = old[slices.sums.slack[old] < self.slices.sums.slack[places[old]]]
        self.slices.sums[places[tighter]] = slices.sums[tighter]
        self.used[places[old]] = True
        self.saved &= len(old) == len(slices) and not len(tighter)
        if fresh := len(slices) - len(old):
            was_empty = not len(self.slices)
            self.slices = Slices.join([self.slices, slices[~found]])
            self._keys = row_keys(self.slices.predicates, self._base)
            self.unchanged = np.append(self.unchanged, np.zeros(fresh, bool))
            self.used = np.append(self.used, np.ones(fresh, bool))
            if not was_empty:
                self.keep(np.argsort(self._keys, kind="stable"))

    def keep(self, places: Array) -> None:
        self.saved &= len(places) == len(self.slices)
        self.slices, self._keys = self.slices[places], self._keys[places]
        self.unchanged, self.used = self.unchanged[places], self.used[places]

    def _locate(self, predicates: Array) -> tuple[Array, Array]:
        return locate(self._keys, row_keys(predicates, self._base))


@dataclass
class SliceCache:
    """Sums are cached for the whole table, and within the covers that the distinct list has needed."""

    features: Sequence[Feature]
    predicates: Predicates
    table: TableStatistics
    levels: dict[tuple[Cover, int], Level] = field(default_factory=dict)
    cubes: dict[tuple[Cover, tuple[int, ...]], Cube] = field(default_factory=dict)
    # For the listed slices: the largest error, unless the sums prove it, and the measure's reported sums.
    max_errors: dict[Slice, float] = field(default_factory=dict)
    reported: dict[Slice, Array] = field(default_factory=dict)
    # Rows, with their signs, that are in the sums of the saved levels but not yet in the database's.
    recent: list[tuple[int, Binned]] = field(default_factory=list)
    used_cubes: set[Grid] = field(default_factory=set)
    extended_levels: set[int] = field(default_factory=set)  # those at which the last search read rows

    @property
    def summands(self) -> Summands:
        return self.table.summands

    def level(self, cover: Cover, level: int) -> Level:
        if (cover, level) not in self.levels:
            self.levels[cover, level] = Level(Slices.none(self.summands, level), len(self.predicates))
        return self.levels[cover, level]

    def cube(self, cover: Cover, features: tuple[int, ...], cells: Sequence[int]) -> Cube | None:
        """The cached cube on these features, if it has so many cells along each."""
        cube = self.cubes.get((cover, features))
        if cube is None or not cube.tells_apart(cells):
            return None
        self.used_cubes.add(cube.grid)
        return cube

    def put_cube(self, cube: Cube) -> None:
        self.cubes[cube.grid.cover, cube.grid.features] = cube
        self.used_cubes.add(cube.grid)

    def put(self, slices: Slices, cover: Cover = EVERYWHERE) -> None:
        for level, places in _by_level(slices.predicates):
            keys = row_keys(slices.predicates[places, :level], len(self.predicates))
            distinct = slices[places[np.unique(keys, return_index=True)[1]]]
            if level or cover:
                self.level(cover, level).put(Slices(distinct.predicates[:, :level], distinct.sums))

    def known(self, predicates: Array, cover: Cover = EVERYWHERE) -> tuple[Sums, Array]:
        """The cached sums of slices, and which of them are cached at all."""
        sums, known = self.summands.no_sums(len(predicates)), np.zeros(len(predicates), bool)
        for level, places in _by_level(predicates):
            if level == 0 and not cover:
                sums[places], known[places] = self.table.sums, True
                continue
            cached, found, _ = self.level(cover, level).look_up(predicates[places, :level])
            found &= cached.sums.size >= 0
            sums[places], known[places] = cached.sums, found
            if self.cubes and level and len(inexact := places[~found | (cached.sums.slack > 0)]):
                chosen, cube_sums = self._from_cubes(predicates[inexact, :level], cover)
                sums[inexact[chosen]], known[inexact[chosen]] = cube_sums, True
        return sums, known

    def exact(self, predicates: Array, cover: Cover = EVERYWHERE) -> tuple[Sums, Array]:
        """The cached sums of slices, and which of them are exact."""
        sums, known = self.known(predicates, cover)
        return sums, known & (sums.slack == 0)

    def max_error(self, predicates: Slice, sums: Sums) -> float | None:
        """The largest error of a slice with these exact sums, if it is cached or they prove it."""
        return self.max_errors[predicates] if predicates in self.max_errors else self.proven_max_error(sums)

    def proven_max_error(self, sums: Sums) -> float | None:
        """Over rows that have either no error or the table's largest, the sums are multiples of its own."""
        if sums.slack[0] or not sums.magnitude[0]:
            return None if sums.slack[0] else 0.0
        largest = {"error": self.summands.fixed_point("error", np.array([self.table.max_error]))}
        rows, rest = divmod(int(sums.error[0]), max(int(largest["error"][0]), 1))
        square = rows * int(self.summands.summand("square", largest)[0])
        proven = not rest and sums.error[0] == sums.magnitude[0] and square == sums.square[0]
        return self.table.max_error if proven else None

    def emptied(self, predicates: Predicates | None = None) -> "SliceCache":
        kept = {part: largest for part, largest in self.max_errors.items() if part == WHOLE_TABLE}
        return SliceCache(
            self.features, self.predicates if predicates is None else predicates, self.table, max_errors=kept
        )

    def __len__(self) -> int:
        """How many sums an update has to keep current."""
        cells = sum(len(cube.cells) for cube in self.cubes.values())
        return cells + sum(len(level.slices) for level in self.levels.values())

    def begin_search(self) -> None:
        self.extended_levels.clear()
        self.used_cubes.clear()
        for level in self.levels.values():
            level.used[:] = False

    def forget_unused(self) -> None:
        """Drop what the last search did not look at, once that slows updates down noticeably.

        A level that the search answered from the cache stays whole, as its margin was not looked at.
        """
        if not self.extended_levels:
            return
        whole = set(range(1, max(self.extended_levels))) - self.extended_levels
        levels = [level for (cover, depth), level in self.levels.items() if cover or depth not in whole]
        cubes = [
            key
            for key, cube in self.cubes.items()
            if cube.grid not in self.used_cubes and (key[0] or len(key[1]) not in whole)
        ]
        unused = sum(int((~level.used).sum()) for level in levels) + sum(
            len(self.cubes[key].cells) for key in cubes
        )
        if len(self) > _MOST_PER_USED * (len(self) - unused):
            for level in levels:
                level.keep(np.flatnonzero(level.used))
            for key in cubes:
                del self.cubes[key]

    def renumber(self, predicates: Predicates) -> None:
        """Take predicates to which categories were added. The old ones keep their order."""
        number = self.predicates.renumbering(predicates)

        def renumbered(cover: Cover) -> Cover:
            return tuple(tuple(number[list(part)].tolist()) for part in cover)

        self.predicates = predicates
        self.max_errors = dict(zip(renumbered(tuple(self.max_errors)), self.max_errors.values(), strict=True))
        self.reported = dict(zip(renumbered(tuple(self.reported)), self.reported.values(), strict=True))
        self.levels = {
            (renumbered(cover), depth): Level(
                Slices(number[level.slices.predicates], level.slices.sums), len(predicates)
            )
            for (cover, depth), level in self.levels.items()
        }
        for cube in [self.cubes.pop(key) for key in list(self.cubes) if key[0]]:
            cube.grid = cube.grid._replace(cover=renumbered(cube.grid.cover))
            self.put_cube(cube)

    def _from_cubes(self, slices: Array, cover: Cover) -> tuple[Array, Sums]:
        """The places and sums of those slices of one level that lie in a cached cube."""
        sets = ColumnSets.of(slices, self.predicates)
        cubes = [
            self.cube(cover, *needed)
            for needed in zip(tuples(sets.features), tuples(sets.cells), strict=True)
        ]
        if not (cached := np.array([cube is not None for cube in cubes])).any():
            return np.empty(0, int), self.summands.no_sums(0)
        places = np.flatnonzero(cached[sets.set_of])
        cube_of = (cached.cumsum() - 1)[sets.set_of[places]]
        return places, slice_sums(
            list(filter(None, cubes)), cube_of, slices[places], self.predicates
        ).with_bounds()


def _by_level(predicates: Array) -> Iterator[tuple[int, Array]]:
    if not predicates.shape[1] or (predicates[:, -1] != NONE).all():
        yield predicates.shape[1], np.arange(len(predicates))
        return
    for level, places in enumerate(groups(levels_of(predicates), predicates.shape[1] + 1)):
        if len(places):
            yield level, places
