"""The exact plan for a few slices: group rows by the set of slices that they lie in."""

from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array, arrow_table, to_numpy
from sqlslice.engines.bench import Bench, scattered
from sqlslice.engines.binned import Binned, Conditions
from sqlslice.engines.rows import Question
from sqlslice.engines.scale import ERROR, HIGH_TAIL, LOW_TAIL, SQUARE, Scale, Summands, no_sums

SLICES_PER_PATTERN = 64


@dataclass(frozen=True)
class SumPatterns(Question[tuple[Array, Array]]):
    """The exact sums and the largest error of each slice."""

    conditions: Conditions
    scale: Scale
    slices: Array

    def answer(self, chunk: Binned, bench: Bench) -> tuple[Array, Array]:
        sums, peaks = no_sums(len(self.slices)), np.zeros(len(self.slices))
        for start in range(0, len(self.slices) if len(chunk) else 0, SLICES_PER_PATTERN):
            batch = slice(start, start + SLICES_PER_PATTERN)
            sums[:, batch], peaks[batch] = self._sum(chunk, self.slices[batch] % len(self.conditions), bench)
        return sums, peaks

    def merge(self, first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0] + second[0], np.maximum(first[1], second[1])

    def _sum(self, chunk: Binned, slices: Array, bench: Bench) -> tuple[Array, Array]:
        patterns = self._patterns(chunk, slices)
        rows = np.flatnonzero(patterns)
        peaks = np.zeros(len(slices))
        if not len(rows):
            return no_sums(len(slices)), peaks
        errors = chunk.errors[rows]
        summands = Summands(self.scale, self.scale.units(errors), (ERROR, SQUARE, LOW_TAIL, HIGH_TAIL))
        members = arrow_table({"pattern": patterns[rows], "raw_error": errors, **summands.columns})
        result = bench.session.arrow(
            "engines/sum_patterns", {"members": members}, count=len(slices), summands=list(summands.columns)
        )
        peaks[to_numpy(result["id"])] = to_numpy(result["peak"])
        return summands.sums(scattered(result.drop_columns("peak"), len(slices))), peaks

    def _patterns(self, chunk: Binned, slices: Array) -> Array:
        """A word per row, with a bit for each slice that holds the row."""
        wanted, places = np.unique(slices, return_inverse=True)
        masks = [self.conditions.select(chunk.codes, condition)[0] for condition in wanted[:, None]]
        pattern_bytes = np.zeros((8, len(chunk)), np.uint8)
        for bit, (first, *others) in reversed(list(enumerate(places.reshape(slices.shape)))):
            inside = masks[first]
            for other in others:
                inside = inside & masks[other]
            byte = pattern_bytes[bit // 8]
            byte += byte
            byte += inside.view(np.uint8)
        return np.ascontiguousarray(pattern_bytes.T).view("<u8").ravel()
