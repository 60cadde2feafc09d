"""The general plan: join candidates with bitmap blocks, and count the bits that they share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.backend import BinnedAggregate
from sqlslice.backends.binned import EVERYWHERE, Binned, Conditions, Cover
from sqlslice.backends.blocks import Blocks
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.packing import lay_out
from sqlslice.backends.scale import ERROR, SIZE, SLACK, Scale, no_sums


class _Packed(NamedTuple):
    layers: Iterable[Blocks]  # by the errors, then by what each layer leaves open; none without rows
    unread_error: int  # of the rows below the cut, if they are left out


@dataclass(frozen=True)
class CountBits(BinnedAggregate[Array]):
    """Sums for many slices. They are exact where errors take few values, and else close bounds."""

    conditions: Conditions
    scale: Scale
    slices: Array
    within: Cover = EVERYWHERE
    squares: bool = True  # whether bounds on the squares are worth their cost
    tails_only: bool = False  # read only the rows above the cut, which leaves the size unknown
    refinements: int = 0  # each further count narrows the bounds on ERROR many times over

    def partial(self, chunk: Binned, context: ExecutionContext) -> Array:
        slices = self.slices % len(self.conditions)
        is_wanted = np.zeros(len(self.conditions), bool)
        is_wanted[slices] = is_wanted[-1] = True
        wanted = np.flatnonzero(is_wanted)
        if self.refinements:  # kept blocks lack the layout from which the residuals come
            return self._count(slices, *self._pack(chunk, wanted, context.threads), context)
        purpose = self.conditions, self.scale, self.within
        packed: _Packed | None = context.memo.recall(chunk, purpose, self.tails_only)
        if packed is None or not all(blocks.has(wanted) for blocks in packed.layers):
            layers, unread_error = self._pack(chunk, wanted, context.threads)
            packed = _Packed(list(layers), unread_error)
            context.memo.keep(chunk, self.tails_only, packed)
        return self._count(slices, *packed, context)

    def merge(self, first: Array, second: Array) -> Array:
        return first + second

    def _pack(self, chunk: Binned, wanted: Array, threads: int) -> _Packed:
        chunk = self.conditions.rows_in(chunk, self.within)
        units, unread_error = self.scale.units(chunk.errors), 0
        if self.tails_only:
            high = np.flatnonzero(units > self.scale.cut)
            chunk, units, unread_error = chunk.take(high), units[high], int(units.sum() - units[high].sum())
        return _Packed(self._layers(chunk.codes, units, wanted, threads) if len(chunk) else [], unread_error)

    def _layers(self, codes: Array, units: Array, wanted: Array, threads: int) -> Iterator[Blocks]:
        layout = None
        for _ in range(self.refinements + 1):
            units = layout.residuals(units) if layout else units
            layout = lay_out(codes, units, len(wanted))
            yield Blocks(codes, layout, self.conditions, wanted, threads)

    def _count(
        self, slices: Array, layers: Iterable[Blocks], unread_error: int, context: ExecutionContext
    ) -> Array:
        finer_layers = iter(layers)
        blocks = next(finer_layers, None)
        sums = blocks.sums(slices, self.scale, self.squares, context) if blocks else no_sums(len(slices))
        sums[ERROR] += unread_error
        if blocks and not blocks.exact:
            for blocks in finer_layers:
                finer = blocks.sums(slices, self.scale, False, context)
                sums[ERROR] += finer[ERROR] - sums[SLACK]
                sums[SLACK] = finer[SLACK]
            sums[SLACK] += sums[SIZE] > 0  # never zero, because the squares are bounds at best
        return sums
