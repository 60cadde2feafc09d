"""Lets several small cubes share one pass over the rows: they roll up from a cuboid with more axes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array

Axes = tuple[int, ...]  # in order


class ParentCuboid(NamedTuple):
    axes: Axes
    shape: tuple[int, ...]
    children: list[Axes]

    def roll_up(self, totals: Array) -> Iterator[Array]:
        """Each child's totals, from the parent's. Totals have a column per cell."""
        known = {self.axes: totals}
        widths = dict(zip(self.axes, self.shape, strict=True))

        def rolled_up(axes: Axes) -> Array:
            if axes not in known:
                dropped = max(widths.keys() - axes)
                inner = math.prod(widths[axis] for axis in axes if axis > dropped)
                wider = rolled_up(tuple(sorted((*axes, dropped)))).reshape(-1, widths[dropped], inner)
                known[axes] = np.einsum("ijk->ik", wider).reshape(len(totals), -1)
            return known[axes]

        return map(rolled_up, self.children)


def parent_cuboids(cubes: Sequence[Axes], widths: Sequence[int], most_cells: int) -> list[ParentCuboid]:
    """Parents for cubes with equally many axes. Each grows by the axis that brings it most children."""
    level, width = len(cubes[0]), np.array(widths)
    # For all axes of a cube but one, the further axes with which they make a cube that still waits.
    waiting: dict[Axes, Array] = defaultdict(lambda: np.zeros(len(widths), np.float32))

    def mark(cube: Axes, waits: bool) -> None:
        for place, axis in enumerate(cube):
            waiting[cube[:place] + cube[place + 1 :]][axis] = waits

    def grown(axes: Axes) -> ParentCuboid:
        children = [axes]
        mark(axes, False)
        while (room := most_cells // math.prod(widths[axis] for axis in axes)) >= narrowest:
            stems = [stem for stem in combinations(axes, level - 1) if stem in waiting]
            gains = sum((waiting[stem] for stem in stems), np.float32(0)) * worth * (width <= room)
            if not gains[best := int(gains.argmax())]:
                break
            for stem in stems:
                if waiting[stem][best]:
                    children.append(tuple(sorted((*stem, best))))
                    mark(children[-1], False)
            axes = tuple(sorted((*axes, best)))
        return ParentCuboid(axes, tuple(widths[axis] for axis in axes), children)

    narrowest, worth = min(widths), 1 / np.log1p(width)
    for cube in cubes:
        mark(cube, True)
    return [grown(cube) for cube in cubes if waiting[cube[1:]][cube[0]]]
