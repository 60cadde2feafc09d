"""The plan for many slices: join candidates with bitmap blocks, and count the bits that they share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.blocks import Blocks
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.packing import lay_out
from sqlslice.backends.requests import SlicesRequest, SliceSums
from sqlslice.measures.sums import Sums


class _Packed(NamedTuple):
    layers: Iterable[Blocks]  # by the errors, then by what each layer leaves open; none without rows
    unread_error: int  # of the rows below the cut, if they are left out


@dataclass(frozen=True)
class CountBits(Plan[SliceSums]):
    """The sums are exact where errors take few values, and else close bounds."""

    request: SlicesRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> SliceSums:
        request = self.request
        slices = request.slices % len(request.conditions)
        is_wanted = np.zeros(len(request.conditions), bool)
        is_wanted[slices] = is_wanted[-1] = True
        wanted = np.flatnonzero(is_wanted)
        if request.refinements:  # cached blocks lack the layout from which the residuals come
            return SliceSums(self._count(slices, *self._pack(chunk, wanted, context.threads), context))
        key = request.conditions, request.summands, request.within
        packed: _Packed | None = context.bitmaps.get(chunk, key, request.tails_only)
        if packed is None or not all(blocks.has(wanted) for blocks in packed.layers):
            layers, unread_error = self._pack(chunk, wanted, context.threads)
            packed = _Packed(list(layers), unread_error)
            context.bitmaps.put(chunk, request.tails_only, packed)
        return SliceSums(self._count(slices, *packed, context))

    def merge(self, first: SliceSums, second: SliceSums) -> SliceSums:
        return SliceSums(first.sums + second.sums)

    def _pack(self, chunk: Binned, wanted: Array, threads: int) -> _Packed:
        summands = self.request.summands
        chunk = self.request.conditions.rows_in(chunk, self.request.within)
        units, unread_error = summands.units(chunk.values)["error"], 0
        if self.request.tails_only:
            high = np.flatnonzero(units > summands.cut)
            chunk, units, unread_error = chunk.take(high), units[high], int(units.sum() - units[high].sum())
        return _Packed(self._layers(chunk.codes, units, wanted, threads) if len(chunk) else [], unread_error)

    def _layers(self, codes: Array, units: Array, wanted: Array, threads: int) -> Iterator[Blocks]:
        layout = None
        for _ in range(self.request.refinements + 1):
            units = layout.residuals(units) if layout else units
            layout = lay_out(codes, units, len(wanted))
            yield Blocks(codes, layout, self.request.conditions, wanted, threads)

    def _count(
        self, slices: Array, layers: Iterable[Blocks], unread_error: int, context: ExecutionContext
    ) -> Sums:
        summands, finer_layers = self.request.summands, iter(layers)
        blocks = next(finer_layers, None)
        sums = (
            blocks.sums(slices, summands, self.request.squares, context)
            if blocks
            else summands.no_sums(len(slices))
        )
        sums.error += unread_error
        if blocks and not blocks.exact:
            for blocks in finer_layers:
                finer = blocks.sums(slices, summands, False, context)
                sums.error += finer.error - sums.slack
                sums.slack = finer.slack
            sums.slack += sums.size > 0  # never zero, because the squares are bounds at best
        return sums
