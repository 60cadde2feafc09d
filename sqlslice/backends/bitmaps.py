"""The plan for many slices: join candidates with bitmap blocks, and count the bits that they share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.blocks import Blocks
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.packing import lay_out, most_classes
from sqlslice.backends.requests import SlicesRequest, SliceSums
from sqlslice.measures.sums import Sums

# Errors below the mean add little to a sum, so a few classes bound them well, and leave the blocks wide.
_LOW_CLASSES = 12
# Bitmaps serve the next levels too, at which so many conditions make many candidates.
_MANY_CONDITIONS, _MANY_CANDIDATES = 400, 20_000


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
            return SliceSums(self._count(slices, self._layers(chunk, wanted, context.threads), context))
        key = request.conditions, request.summands, request.within
        layers: list[Blocks] | None = context.bitmaps.get(chunk, key, request.side)
        if layers is None or not all(blocks.has(wanted) for blocks in layers):
            layers = list(self._layers(chunk, wanted, context.threads))
            context.bitmaps.put(chunk, request.side, layers)
        return SliceSums(self._count(slices, layers, context))

    def merge(self, first: SliceSums, second: SliceSums) -> SliceSums:
        return SliceSums(first.sums + second.sums)

    def _layers(self, chunk: Binned, wanted: Array, threads: int) -> Iterator[Blocks]:
        """By the errors, and then by what each layer leaves open. Without rows there are none."""
        request, layout = self.request, None
        chunk = request.conditions.rows_in(chunk, request.within)
        codes, units = chunk.codes, request.summands.units(chunk.values)["error"]
        if request.side:
            rows = np.flatnonzero((units > request.summands.cut) == (request.side == "high"))
            codes, units = codes.take(rows, axis=1), units[rows]
        classes = _LOW_CLASSES if request.side == "low" else most_classes(len(units))
        many = len(wanted) >= _MANY_CONDITIONS or len(request.slices) >= _MANY_CANDIDATES
        for _ in range(request.refinements + 1 if len(units) else 0):
            units = layout.residuals(units) if layout else units
            layout = lay_out(codes, units, classes, many)
            yield Blocks(codes, layout, request.conditions, wanted, threads)

    def _count(self, slices: Array, layers: Iterable[Blocks], context: ExecutionContext) -> Sums:
        summands, finer_layers = self.request.summands, iter(layers)
        blocks = next(finer_layers, None)
        sums = (
            blocks.sums(slices, summands, self.request.squares, context)
            if blocks
            else summands.no_sums(len(slices))
        )
        if blocks and not blocks.exact:
            for blocks in finer_layers:
                finer = blocks.sums(slices, summands, False, context)
                sums.error += finer.error - sums.slack
                sums.slack = finer.slack
            sums.slack += sums.size > 0  # never zero, because the squares are bounds at best
        return sums
