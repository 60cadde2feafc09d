"""A chunk's bitmap blocks, and the statement that counts candidates in them."""

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, arrow_table, locate, unique_rows
from sqlslice.backends.binned import Conditions
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.grouping import scattered
from sqlslice.backends.packing import WORD_ROWS, Layout, pack
from sqlslice.measures.summands import Summands, SummedColumns
from sqlslice.measures.sums import TAILS, Sums

# Below this many words to count, or rows, looking for shortcuts costs more than they save.
_SHORTCUT_WORDS = 400_000
_SHORTCUT_ROWS = 4096
_SHARED_WORDS = 1_000_000


class Blocks:
    """Bitmaps of the wanted conditions, the last of which selects every row, and then their complements."""

    def __init__(
        self, codes: Array, layout: Layout, conditions: Conditions, wanted: Array, threads: int
    ) -> None:
        self._wanted, self._lowest, self._highest = wanted, layout.lowest, layout.highest
        self._bits = pack(codes, layout, conditions, wanted, threads)
        self._occupied = np.vstack([self._bits.any(axis=2), (self._bits != self._bits[-1]).any(axis=2)])
        self._cost = self._occupied.sum(axis=1)
        self._every_row = len(wanted) - 1
        self.exact = np.array_equal(layout.lowest, layout.highest)

    def has(self, wanted: Array) -> bool:
        return bool(locate(self._wanted, wanted)[1].all())

    def sums(self, slices: Array, summands: Summands, squares: bool, context: ExecutionContext) -> Sums:
        """Each block's count of a slice's rows, times bounds on what one of its rows adds to each sum."""
        lowest, highest = self._lowest, self._highest
        rising = summands.names if self.exact else ("size", "error", *TAILS)
        summed = SummedColumns(summands, {"error": highest}, rising)
        bounds = {} if self.exact else {"slack": highest - lowest}
        if not self.exact and squares:
            bounds["square"] = summands.summand("square", {"error": np.clip(0, lowest, highest)})
        if not self.exact and summands.measure.signed:
            bounds["magnitude"] = np.maximum(-lowest, highest)
        numbers = np.zeros(self._wanted[-1] + 1, np.int32)
        numbers[self._wanted] = np.arange(len(self._wanted))
        weights = summed.columns | bounds
        totals = np.zeros((1 + len(weights), len(slices)), np.int64)
        needed = {name: values for name, values in weights.items() if values.any()}
        totals[[True, *(name in needed for name in weights)]] = self._totals_by_subtraction(
            numbers[slices], needed, context
        )
        first_bound, sums = 1 + len(summed.columns), summands.no_sums(len(slices))
        sums.assign(summed.sums(totals[:first_bound]))
        sums.assign(Sums(tuple(bounds), totals[first_bound:]))
        return sums

    def _totals_by_subtraction(
        self, slices: Array, weights: dict[str, Array], context: ExecutionContext
    ) -> Array:
        """Where a predicate fails in few blocks, count those rows and take them from the slice without it."""
        terms = []
        steps: list[tuple[Array, Array]] = []
        worthwhile = (
            self._bits[0].size >= _SHORTCUT_ROWS // WORD_ROWS
            and len(slices) * self._bits[0].size > _SHORTCUT_WORDS
        )
        while worthwhile and len(slices):
            complement_cost = np.where(
                slices == self._every_row, np.inf, self._cost[slices + len(self._wanted)]
            )
            column = complement_cost.argmin(axis=1)
            flipped = np.flatnonzero(2 * complement_cost.min(axis=1) < self._cost[slices].min(axis=1))
            parents, term = slices[flipped], slices.copy()
            parents[np.arange(len(flipped)), column[flipped]] = self._every_row
            term[flipped, column[flipped]] += len(self._wanted)
            slices, parent_of = unique_rows(np.sort(parents, axis=1), len(self._wanted))
            terms.append(term)
            steps.append((flipped, parent_of))
        terms.append(slices)
        totals = self._totals(np.vstack(terms), weights, context)
        parts = np.split(totals, np.cumsum([len(term) for term in terms[:-1]], dtype=int), axis=1)
        for depth, (flipped, parent_of) in reversed(list(enumerate(steps))):
            parts[depth][:, flipped] = parts[depth + 1][:, parent_of] - parts[depth][:, flipped]
        return parts[0]

    def _totals(self, slices: Array, weights: dict[str, Array], context: ExecutionContext) -> Array:
        # Sparsest condition first: only its blocks are visited.
        by_cost = np.argsort(self._cost, kind="stable").astype(np.int32)
        slices = by_cost[np.sort(np.argsort(by_cost)[slices], axis=1)]
        tables = {"anchors": self._anchors(slices[:, 0], weights, context.threads)}
        if slices.shape[1] > 1:
            tables["blocks"] = self._blocks(slices[:, 1:])
        prefix_level = 0
        if slices.shape[1] > 2 and self._cost[slices[:, 0]].sum() * self._bits.shape[2] > _SHARED_WORDS:
            prefixes, prefix_of = unique_rows(slices[:, :-1], len(self._cost))
            if 3 * len(prefixes) < len(slices):
                tables["prefixes"], prefix_level = _numbered(prefixes), prefixes.shape[1]
                slices = np.stack([prefix_of, slices[:, -1]], axis=1)
        tables["candidates"] = _numbered(slices)
        shape = {"level": slices.shape[1], "prefix_level": prefix_level, "words": self._bits.shape[2]}
        result = context.session.numbers("backends/count_bits", tables, weights=list(weights), **shape)
        return scattered(result, len(slices))

    def _nonempty(self, conditions: Array) -> tuple[Array, Array, dict[str, Array]]:
        """The block, condition and words of each block in which one of the conditions selects a row."""
        used = np.flatnonzero(np.bincount(conditions.ravel()))
        block, place = np.nonzero(self._occupied[used].T)
        condition = used[place]
        bits = self._bits[condition % len(self._wanted), block]
        complement = condition >= len(self._wanted)
        bits[complement] ^= self._bits[-1, block[complement]]
        words = {f"word_{word}": column for word, column in enumerate(bits.T)}
        return block.astype(np.int32), condition.astype(np.int32), words

    def _anchors(self, conditions: Array, weights: dict[str, Array], threads: int) -> pa.Table:
        block, condition, words = self._nonempty(conditions)
        weights = {name: values[block] for name, values in weights.items()}
        table = arrow_table(
            {"condition": condition, "first_key": block * len(self._cost), **weights, **words}
        )
        # DuckDB hands each thread whole batches.
        return pa.Table.from_batches(table.to_batches(min(len(table) // threads + 1, 2048)), table.schema)

    def _blocks(self, conditions: Array) -> pa.Table:
        block, condition, words = self._nonempty(conditions)
        return arrow_table({"key": block * len(self._cost) + condition, **words})


def _numbered(slices: Array) -> pa.Table:
    conditions = {f"condition_{place}": column.astype(np.int32) for place, column in enumerate(slices.T)}
    return arrow_table({"id": np.arange(len(slices), dtype=np.int32), **conditions})
