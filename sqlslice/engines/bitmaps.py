"""The general plan: join candidates with bitmap blocks, and count the bits that they share."""

from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array
from sqlslice.engines.bench import Bench
from sqlslice.engines.binned import EVERYWHERE, Binned, Conditions, Cover
from sqlslice.engines.blocks import Blocks
from sqlslice.engines.rows import Question
from sqlslice.engines.scale import ERROR, SIZE, SLACK, Scale, no_sums


@dataclass(frozen=True)
class CountBits(Question[Array]):
    """Sums for many slices. They are exact where errors take few values, and else close bounds."""

    conditions: Conditions
    scale: Scale
    slices: Array
    within: Cover = EVERYWHERE
    squares: bool = True  # whether bounds on the squares are worth their cost
    tails_only: bool = False  # read only the rows above the cut, which leaves the size unknown
    refinements: int = 0  # each further count narrows the bounds on ERROR many times over

    def answer(self, chunk: Binned, bench: Bench) -> Array:
        slices = self.slices % len(self.conditions)
        is_wanted = np.zeros(len(self.conditions), bool)
        is_wanted[slices] = is_wanted[-1] = True
        wanted = np.flatnonzero(is_wanted)
        rows, unread_error, blocks = self._packed(chunk, wanted, bench)
        sums = blocks.sums(slices, self.scale, self.squares, bench) if blocks else no_sums(len(slices))
        sums[ERROR] += unread_error
        if blocks and not blocks.exact:
            for _ in range(self.refinements):
                blocks = Blocks(rows.codes, blocks.residuals(), self.conditions, wanted, bench.threads)
                finer = blocks.sums(slices, self.scale, False, bench)
                sums[ERROR] += finer[ERROR] - sums[SLACK]
                sums[SLACK] = finer[SLACK]
            sums[SLACK] += sums[SIZE] > 0  # never zero, because the squares are bounds at best
        return sums

    def merge(self, first: Array, second: Array) -> Array:
        return first + second

    def _packed(self, chunk: Binned, wanted: Array, bench: Bench) -> tuple[Binned, int, Blocks | None]:
        """The rows to count, the error of those below the cut if they are left out, and the blocks."""
        source = (chunk, self.conditions, self.scale, self.within)
        if bench.kept.get("source") != source:
            bench.kept = {"source": source}
        packed = bench.kept.get(self.tails_only)
        if packed and (packed[2] is None or packed[2].has(wanted)):
            return packed
        chunk = self.conditions.rows_in(chunk, self.within)
        units, unread_error = self.scale.units(chunk.errors), 0
        if self.tails_only:
            high = np.flatnonzero(units > self.scale.cut)
            chunk, units, unread_error = chunk.take(high), units[high], int(units.sum() - units[high].sum())
        blocks = Blocks(chunk.codes, units, self.conditions, wanted, bench.threads) if len(chunk) else None
        bench.kept[self.tails_only] = chunk, unread_error, blocks
        return chunk, unread_error, blocks
