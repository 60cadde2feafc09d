"""The stored state of a search: current sums of the slices and cubes that have been evaluated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sqlslice.arrays import Array, batches, groups, locate, row_keys
from sqlslice.backends.binned import EVERYWHERE, Binned, Cover, Slice
from sqlslice.backends.cubes import Grid
from sqlslice.backends.scale import ERROR, SIZE, SLACK, SQUARE, Scale, no_sums
from sqlslice.features.predicates import NONE, Predicates
from sqlslice.search.cube import Cube, slice_sums
from sqlslice.search.slices import ColumnSets, Slices, levels_of

WHOLE_TABLE: Slice = ()
# The size of a slice that was ruled out by its errors alone. No delta can make it positive.
UNKNOWN_SIZE = -(1 << 60)
_MOST_PER_USED = 1.5
_CORNERS_AT_ONCE = 1 << 20


class Level:
    """Stored slices with the same number of predicates, in order."""

    def __init__(self, slices: Slices, base: int) -> None:
        self.slices, self._base = slices, base
        self._keys = row_keys(slices.predicates, base)
        self.unchanged = np.zeros(len(slices), bool)  # the last delta had no row in the slice
        self.used = np.zeros(len(slices), bool)
        self.saved = not len(slices)

    def locate(self, predicates: Array) -> tuple[Array, Array]:
        return locate(self._keys, row_keys(predicates, self._base))

    def look_up(self, predicates: Array) -> tuple[Slices, Array, Array]:
        """The slices with their stored sums, which of them are stored, and which of those are unchanged."""
        places, found = self.locate(predicates)
        if not found.any():
            return Slices(predicates, no_sums(len(predicates))), found, found.copy()
        self.used[places[found]] = True
        return (
            Slices(predicates, self.slices.sums.take(places, axis=1) * found),
            found,
            self.unchanged[places] & found,
        )

    def count_by(self, sets: Array, predicates: Predicates) -> Array:
        """How many slices are stored on each of these sorted sets of features."""
        if not len(sets):
            return np.zeros(0, int)
        base = len(predicates.features)
        places, found = locate(
            row_keys(sets, base), row_keys(predicates.feature[self.slices.predicates], base)
        )
        return np.bincount(places[found], minlength=len(sets))

    def put(self, slices: Slices) -> None:
        """Store distinct slices, given in order. Of two sums for one slice, the tighter stays."""
        places, found = self.locate(slices.predicates)
        old = np.flatnonzero(found)
        tighter = old[slices.sums[SLACK, old] < self.slices.sums[SLACK, places[old]]]
        self.slices.sums[:, places[tighter]] = slices.sums[:, tighter]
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


@dataclass
class Lattice:
    """Sums are stored for the whole table, and within the covers that the distinct list has asked about."""

    predicates: Predicates
    scale: Scale
    totals: Array
    spread: Array
    peak_bound: float  # no error is larger
    peaks: dict[Slice, float] = field(default_factory=dict)  # the largest error of a few slices
    levels: dict[tuple[Cover, int], Level] = field(default_factory=dict)
    cubes: dict[tuple[Cover, tuple[int, ...]], Cube] = field(default_factory=dict)
    # Rows, with their signs, that are in the sums of the saved levels but not yet in the database's.
    recent: list[tuple[int, Binned]] = field(default_factory=list)
    used_cubes: set[Grid] = field(default_factory=set)
    extended: bool = False  # the last search read rows, and so looked at its whole margin

    @property
    def rows(self) -> int:
        return int(self.totals[SIZE])

    @property
    def error_classes(self) -> int:
        """Roughly how many different errors there are."""
        return int(np.count_nonzero(self.spread[0]))

    def level(self, cover: Cover, level: int) -> Level:
        if (cover, level) not in self.levels:
            self.levels[cover, level] = Level(Slices.none(level), len(self.predicates))
        return self.levels[cover, level]

    def cube(self, cover: Cover, features: tuple[int, ...], codes: Sequence[int]) -> Cube | None:
        """The stored cube on these features, if it tells so many codes of each apart."""
        cube = self.cubes.get((cover, features))
        if cube is None or not cube.tells_apart(codes):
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

    def known(self, predicates: Array, cover: Cover = EVERYWHERE) -> tuple[Array, Array]:
        """The stored sums of slices, and which of them are stored at all."""
        sums, known = no_sums(len(predicates)), np.zeros(len(predicates), bool)
        for level, places in _by_level(predicates):
            if level == 0 and not cover:
                sums[:, places], known[places] = self.totals[:, None], True
                continue
            stored, found, _ = self.level(cover, level).look_up(predicates[places, :level])
            found &= stored.sums[SIZE] >= 0
            sums[:, places], known[places] = stored.sums, found
            if self.cubes and level:
                inexact = places[~found | (stored.sums[SLACK] > 0)]
                for part in batches(np.full(len(inexact), 2**level), _CORNERS_AT_ONCE):
                    chosen, cube_sums = self._from_cubes(predicates[inexact[part], :level], cover)
                    sums[:, inexact[part][chosen]], known[inexact[part][chosen]] = cube_sums, True
        return sums, known

    def exact(self, predicates: Array, cover: Cover = EVERYWHERE) -> tuple[Array, Array]:
        """The stored sums of slices, and which of them are exact."""
        sums, known = self.known(predicates, cover)
        return sums, known & (sums[SLACK] == 0)

    def _from_cubes(self, predicates: Array, cover: Cover) -> tuple[Array, Array]:
        """The places and sums of those slices of one level that lie in a stored cube."""
        sets = ColumnSets.of(predicates, self.predicates)
        cubes = [self.cube(cover, *needed) for needed in zip(sets.features, sets.codes, strict=True)]
        if not (stored := np.array([cube is not None for cube in cubes])).any():
            return sets.order[:0], no_sums(0)
        places, counts = sets.order[stored.repeat(sets.counts)], sets.counts[stored]
        return places, slice_sums(list(filter(None, cubes)), counts, predicates[places], self.predicates)

    def peak(self, predicates: Slice, sums: Array) -> float | None:
        """A slice's largest error if it is stored, or if its sums prove that it is the largest of all."""
        return self.peaks[predicates] if predicates in self.peaks else self.proven_peak(sums)

    def proven_peak(self, sums: Array) -> float | None:
        if not sums[ERROR]:
            return 0.0
        # Over rows that have either no error or the largest, the sums are exact multiples of its measures.
        unit = self.scale.units(np.array([self.peak_bound]))
        rows, rest = divmod(int(sums[ERROR]), max(int(unit[0]), 1))
        proven = (
            not rest and not sums[SLACK] and rows * int(self.scale.measure(unit, SQUARE)[0]) == sums[SQUARE]
        )
        return self.peak_bound if proven else None

    def emptied(self) -> "Lattice":
        return Lattice(self.predicates, self.scale, self.totals, self.spread, self.peak_bound)

    def __len__(self) -> int:
        """How many sums an update has to keep current."""
        return sum(len(level.slices) for level in self.levels.values()) + sum(
            cube.grid.cells for cube in self.cubes.values()
        )

    def begin_run(self) -> None:
        self.extended = False
        self.used_cubes.clear()
        for level in self.levels.values():
            level.used[:] = False

    def forget_unused(self) -> None:
        """Drop what the last search did not look at, once that slows updates down noticeably."""
        used = sum(int(level.used.sum()) for level in self.levels.values()) + sum(
            grid.cells for grid in self.used_cubes
        )
        if not self.extended or len(self) <= _MOST_PER_USED * used:
            return
        for level in self.levels.values():
            level.keep(np.flatnonzero(level.used))
        self.cubes = {key: cube for key, cube in self.cubes.items() if cube.grid in self.used_cubes}

    def renumber(self, predicates: Predicates) -> None:
        """Take predicates to which categories were added. The old ones keep their order."""
        number = self.predicates.renumbering(predicates)

        def renumbered(cover: Cover) -> Cover:
            return tuple(tuple(number[list(part)].tolist()) for part in cover)

        self.predicates = predicates
        self.peaks = dict(zip(renumbered(tuple(self.peaks)), self.peaks.values(), strict=True))
        self.levels = {
            (renumbered(cover), depth): Level(
                Slices(number[level.slices.predicates], level.slices.sums), len(predicates)
            )
            for (cover, depth), level in self.levels.items()
        }
        for cube in [self.cubes.pop(key) for key in list(self.cubes) if key[0]]:
            cube.grid = cube.grid._replace(cover=renumbered(cube.grid.cover))
            self.put_cube(cube)


def _by_level(predicates: Array) -> Iterator[tuple[int, Array]]:
    if not predicates.shape[1] or (predicates[:, -1] != NONE).all():
        yield predicates.shape[1], np.arange(len(predicates))
        return
    for level, places in enumerate(groups(levels_of(predicates), predicates.shape[1] + 1)):
        if len(places):
            yield level, places
