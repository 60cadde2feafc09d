"""The exact plan for a few slices: group rows by their pattern, the set of slices that they lie in."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array, arrow_table
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.grouping import scattered
from sqlslice.backends.requests import SlicesRequest, SliceSums
from sqlslice.features.predicates import Predicates
from sqlslice.measures.summands import SummedColumns
from sqlslice.measures.sums import Sums

SLICES_PER_PATTERN = 64
_PATTERNS_PER_STATEMENT = 1 << 18
_MASK_VALUES = 1 << 21
# Up to so many rows times slices are joined as they are.
_UNGROUPED_VALUES = 50_000
_CANDIDATES = arrow_table({"id": (_ids := np.arange(SLICES_PER_PATTERN)), "bit": (1 << _ids).view(np.uint64)})
_MERGED_PREDICATES, _MERGED_ROWS = 24, 10_000


def merges_rows(predicates: Predicates, rows: int) -> bool:
    """Few predicates tell few kinds of rows apart, so it pays to sum each kind once, for all requests."""
    return len(predicates) <= _MERGED_PREDICATES and rows >= _MERGED_ROWS


class _Merged(NamedTuple):
    """The rows that meet the same predicates, as one."""

    codes: Array  # of one of them
    totals: dict[str, Array]
    summed: SummedColumns


@dataclass(frozen=True)
class GroupPatterns(Plan[SliceSums]):
    request: SlicesRequest

    def features(self) -> list[int] | None:
        request = self.request
        return None if request.merged else request.conditions.features(request.slices.ravel(), request.within)

    def partial(self, chunk: Binned, context: ExecutionContext) -> SliceSums:
        request, summands = self.request, self.request.summands
        reported = tuple(summands.measure.reported) if request.reported else ()
        slices, merged = request.slices % len(request.conditions), self._merged(chunk, context)
        sums, max_error = Sums.zeros((*summands.names, *reported), len(slices)), np.full(len(slices), -np.inf)
        chunk = chunk if merged else request.conditions.rows_in(chunk, request.within)
        codes = merged.codes if merged else chunk.codes
        step = SLICES_PER_PATTERN * max(_PATTERNS_PER_STATEMENT // max(codes.shape[1], 1), 1)
        for start in range(0, len(slices) if len(chunk) else 0, step):
            own = slices[start : start + step]
            patterns = self._patterns(codes, own)
            if not len((places := np.nonzero(patterns))[0]):
                continue
            if merged:
                members, summed = (
                    {name: each[places[1]] for name, each in merged.totals.items()},
                    merged.summed,
                )
            else:
                members, summed = self._summed(chunk.values_at(places[1]), request.reported)
            if not merged and len(own) * len(places[0]) < _UNGROUPED_VALUES:
                members["size"] = np.ones(len(places[0]), np.int64)
            table = arrow_table({"word": places[0], "pattern": patterns[places], **members})
            tables = {"members": table, "candidates": _CANDIDATES.slice(0, len(own))}
            terms = {"summands": list(summed.columns), "grouped": "size" in members}
            *result, largest = context.session.numbers("backends/sum_patterns", tables, **terms)
            sums[start : start + step] = summed.sums(scattered(result, len(own))).only(sums.names)
            max_error[start + result[0]] = largest
        return SliceSums(sums.only(summands.names), max_error, sums.only(reported))

    def merge(self, first: SliceSums, second: SliceSums) -> SliceSums:
        assert first.reported is not None and second.reported is not None
        largest = np.maximum(first.max_error, second.max_error)  # type: ignore[arg-type]
        return SliceSums(first.sums + second.sums, largest, first.reported + second.reported)

    def _summed(self, values: dict[str, Array], reported: bool) -> tuple[dict[str, Array], SummedColumns]:
        summands = self.request.summands
        names = (*summands.names, *(summands.measure.reported if reported else ()))
        summed = SummedColumns(summands, summands.units(values, reported), names)
        return {"max_error": values[summands.measure.error], **summed.columns}, summed

    def _merged(self, chunk: Binned, context: ExecutionContext) -> _Merged | None:
        predicates = self.request.conditions.predicates
        if not (self.request.merged and merges_rows(predicates, len(chunk))):
            return None
        if merged := context.bitmaps.get(chunk, (predicates, self.request.summands), None):
            return merged
        pattern = np.zeros(len(chunk), np.uint32)
        for predicate in predicates.listed:
            pattern += pattern
            pattern += predicate.holds(chunk.codes[predicate.feature])
        members, summed = self._summed(chunk.values, reported=True)
        table = arrow_table({"pattern": pattern, "row": np.arange(len(chunk), dtype=np.int32), **members})
        rows, *totals = context.session.numbers(
            "backends/merge_rows", {"members": table}, summands=list(summed.columns)
        )
        named = dict(zip(["size", *members], totals, strict=True))
        summed.columns = {name: named[name] for name in summed.columns}
        merged = _Merged(chunk.codes.take(rows, axis=1), named, summed)
        context.bitmaps.put(chunk, None, merged)
        return merged

    def _patterns(self, codes: Array, slices: Array) -> Array:
        """Words × rows, with a bit for each slice that holds the row."""
        conditions, (wanted, places) = self.request.conditions, np.unique(slices, return_inverse=True)
        words, rows = -(-len(slices) // SLICES_PER_PATTERN), codes.shape[1]
        step = _MASK_VALUES // max(len(slices), len(wanted)) + 64
        pattern_bytes = np.zeros((words * 8, rows), np.uint8)
        for start in range(0, rows, step):
            masks = conditions.select(codes[:, start : start + step], wanted)
            inside = reduce(
                np.logical_and, (masks[column] for column in places.reshape(slices.shape).T)
            ).view(np.uint8)
            for bit in range(8):
                ones = inside[bit::8]
                pattern_bytes[: len(ones), start : start + step] += ones * np.uint8(1 << bit)
        if self.request.within:
            pattern_bytes *= conditions.covered(codes, self.request.within)
        return np.ascontiguousarray(pattern_bytes.reshape(words, 8, -1).swapaxes(1, 2)).view("<u8")[..., 0]
