"""The exact plan for a few slices: group rows by the set of slices that they lie in."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from sqlslice.arrays import Array, arrow_table
from sqlslice.backends.backend import BinnedAggregate
from sqlslice.backends.binned import Binned, Conditions
from sqlslice.backends.context import ExecutionContext, scattered
from sqlslice.backends.scale import ERROR, HIGH_TAIL, LOW_TAIL, SQUARE, Scale, Summands, no_sums

SLICES_PER_PATTERN = 64
_PATTERNS_PER_STATEMENT = 1 << 18
_SLAB_VALUES = 1 << 21


@dataclass(frozen=True)
class SumPatterns(BinnedAggregate[tuple[Array, Array]]):
    """The exact sums and the largest error of each slice."""

    conditions: Conditions
    scale: Scale
    slices: Array

    def features(self) -> list[int]:
        feature, covering = (
            self.conditions.feature,
            [p for cover in self.conditions.covers for part in cover for p in part],
        )
        predicates = np.append(self.slices % len(self.conditions), covering).astype(int)
        return np.unique(feature[predicates[predicates < len(feature)]]).tolist()

    def partial(self, chunk: Binned, context: ExecutionContext) -> tuple[Array, Array]:
        sums, peaks = no_sums(len(self.slices)), np.zeros(len(self.slices))
        step = SLICES_PER_PATTERN * max(_PATTERNS_PER_STATEMENT // max(len(chunk), 1), 1)
        for start in range(0, len(self.slices) if len(chunk) else 0, step):
            batch = slice(start, start + step)
            sums[:, batch], peaks[batch] = self._sum(
                chunk, self.slices[batch] % len(self.conditions), context
            )
        return sums, peaks

    def merge(self, first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0] + second[0], np.maximum(first[1], second[1])

    def _sum(self, chunk: Binned, slices: Array, context: ExecutionContext) -> tuple[Array, Array]:
        patterns, peaks = self._patterns(chunk, slices), np.zeros(len(slices))
        word, rows = np.nonzero(patterns)
        if not len(rows):
            return no_sums(len(slices)), peaks
        errors = chunk.errors[rows]
        summands = Summands(self.scale, self.scale.units(errors), (ERROR, SQUARE, LOW_TAIL, HIGH_TAIL))
        members = arrow_table(
            {"word": word, "pattern": patterns[word, rows], "raw_error": errors, **summands.columns}
        )
        bits = min(len(slices), SLICES_PER_PATTERN)
        *result, peak = context.session.numbers(
            "backends/sum_patterns", {"members": members}, bits=bits, summands=list(summands.columns)
        )
        peaks[result[0]] = peak
        return summands.sums(scattered(result, len(slices))), peaks

    def _patterns(self, chunk: Binned, slices: Array) -> Array:
        """Words × rows, with a bit for each slice that holds the row."""
        wanted, places = np.unique(slices, return_inverse=True)
        words, step = (
            -(-len(slices) // SLICES_PER_PATTERN),
            _SLAB_VALUES // max(len(slices), len(wanted)) + 64,
        )
        pattern_bytes = np.zeros((words * 8, len(chunk)), np.uint8)
        for start in range(0, len(chunk), step):
            masks = self.conditions.select(chunk.codes[:, start : start + step], wanted)
            inside = reduce(
                np.logical_and, (masks[column] for column in places.reshape(slices.shape).T)
            ).view(np.uint8)
            for bit in range(8):
                ones = inside[bit::8]
                pattern_bytes[: len(ones), start : start + step] += ones * np.uint8(1 << bit)
        return np.ascontiguousarray(pattern_bytes.reshape(words, 8, -1).swapaxes(1, 2)).view("<u8")[..., 0]
