"""The exact plan for a few slices: group rows by their pattern, the set of slices that they lie in."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from sqlslice.arrays import Array, arrow_table
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.grouping import scattered
from sqlslice.backends.requests import SlicesRequest, SliceSums
from sqlslice.measures.summands import SummedColumns
from sqlslice.measures.sums import Sums

SLICES_PER_PATTERN = 64
_PATTERNS_PER_STATEMENT = 1 << 18
_MASK_VALUES = 1 << 21


@dataclass(frozen=True)
class GroupPatterns(Plan[SliceSums]):
    request: SlicesRequest

    def features(self) -> list[int]:
        return self.request.conditions.features(self.request.slices.ravel(), self.request.within)

    def partial(self, chunk: Binned, context: ExecutionContext) -> SliceSums:
        request, summands = self.request, self.request.summands
        reported = tuple(summands.measure.reported) if request.reported else ()
        slices = request.slices % len(request.conditions)
        sums, max_error = Sums.zeros((*summands.names, *reported), len(slices)), np.full(len(slices), -np.inf)
        step = SLICES_PER_PATTERN * max(_PATTERNS_PER_STATEMENT // max(len(chunk), 1), 1)
        for start in range(0, len(slices) if len(chunk) else 0, step):
            batch = slice(start, start + step)
            self._sum(chunk, slices[batch], sums[batch], max_error[batch], context)
        return SliceSums(sums.only(summands.names), max_error, sums.only(reported))

    def merge(self, first: SliceSums, second: SliceSums) -> SliceSums:
        assert first.reported is not None and second.reported is not None
        largest = np.maximum(first.max_error, second.max_error)  # type: ignore[arg-type]
        return SliceSums(first.sums + second.sums, largest, first.reported + second.reported)

    def _sum(
        self, chunk: Binned, slices: Array, sums: Sums, max_error: Array, context: ExecutionContext
    ) -> None:
        """Fill `sums` and `max_error`."""
        summands, patterns = self.request.summands, self._patterns(chunk, slices)
        word, rows = np.nonzero(patterns)
        if not len(rows):
            return
        values = chunk.values_at(rows)
        summed = SummedColumns(summands, summands.units(values, self.request.reported), sums.names)
        members = {"word": word, "pattern": patterns[word, rows], "raw_error": values[summands.measure.error]}
        terms = {"bits": min(len(slices), SLICES_PER_PATTERN), "summands": list(summed.columns)}
        *result, largest = context.session.numbers(
            "backends/sum_patterns", {"members": arrow_table(members | summed.columns)}, **terms
        )
        sums[:], max_error[result[0]] = summed.sums(scattered(result, len(slices))), largest

    def _patterns(self, chunk: Binned, slices: Array) -> Array:
        """Words × rows, with a bit for each slice that holds the row."""
        conditions, (wanted, places) = self.request.conditions, np.unique(slices, return_inverse=True)
        words, step = (
            -(-len(slices) // SLICES_PER_PATTERN),
            _MASK_VALUES // max(len(slices), len(wanted)) + 64,
        )
        pattern_bytes = np.zeros((words * 8, len(chunk)), np.uint8)
        for start in range(0, len(chunk), step):
            masks = conditions.select(chunk.codes[:, start : start + step], wanted)
            inside = reduce(
                np.logical_and, (masks[column] for column in places.reshape(slices.shape).T)
            ).view(np.uint8)
            for bit in range(8):
                ones = inside[bit::8]
                pattern_bytes[: len(ones), start : start + step] += ones * np.uint8(1 << bit)
        if self.request.within:
            pattern_bytes *= conditions.covered(chunk.codes, self.request.within)
        return np.ascontiguousarray(pattern_bytes.reshape(words, 8, -1).swapaxes(1, 2)).view("<u8")[..., 0]
