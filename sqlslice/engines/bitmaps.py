"""The general plan: join candidates with bitmap blocks, and count the bits that they share."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, arrow_table, locate, unique_rows
from sqlslice.engines.bench import Bench, scattered
from sqlslice.engines.binned import EVERYWHERE, Binned, Conditions, Cover
from sqlslice.engines.packing import WORD_ROWS, lay_out, pack
from sqlslice.engines.rows import Question
from sqlslice.engines.scale import (
    ERROR,
    HIGH_TAIL,
    LOW_TAIL,
    MEASURES,
    SIZE,
    SLACK,
    SQUARE,
    Scale,
    Summands,
    no_sums,
)

# Below this many words to count, or rows, looking for shortcuts costs more than they save.
_SHORTCUT_WORDS = 400_000
_SHORTCUT_ROWS = 4096


@dataclass(frozen=True)
class CountBits(Question[Array]):
    """Sums for many slices. They are exact where errors take few values, and else close bounds."""

    conditions: Conditions
    scale: Scale
    slices: Array
    within: Cover = EVERYWHERE
    squares: bool = True  # whether bounds on the squares are worth their cost

    def answer(self, chunk: Binned, bench: Bench) -> Array:
        slices = self.slices % len(self.conditions)
        is_wanted = np.zeros(len(self.conditions), bool)
        is_wanted[slices] = is_wanted[-1] = True
        wanted = np.flatnonzero(is_wanted)
        if self.within:
            chunk = chunk.take(np.flatnonzero(self.conditions.covered(chunk.codes, self.within)))
        if not len(chunk):
            return no_sums(len(slices))
        if not (bench.kept and bench.kept.serves(chunk, self.conditions, self.scale, wanted)):
            bench.kept = None
            bench.kept = _Blocks(chunk, self.conditions, self.scale, wanted, bench.threads)
        return bench.kept.sums(slices, self.squares, bench)

    def merge(self, first: Array, second: Array) -> Array:
        return first + second


class _Blocks:
    """The bitmaps of some conditions, the last of which selects every row, and then of their complements."""

    def __init__(
        self, chunk: Binned, conditions: Conditions, scale: Scale, wanted: Array, threads: int
    ) -> None:
        self._source, self._wanted = (chunk, conditions, scale), wanted
        layout = lay_out(chunk, scale, len(wanted))
        self._bits = pack(chunk, layout, conditions, wanted, threads)
        self._occupied = np.vstack([self._bits.any(axis=2), (self._bits != self._bits[-1]).any(axis=2)])
        self._cost = self._occupied.sum(axis=1)
        self._every_row = len(wanted) - 1
        spread = layout.highest - layout.lowest
        self._exact = not spread.any()
        measures = (ERROR, LOW_TAIL, HIGH_TAIL)
        self._summands = Summands(scale, layout.highest, (*measures, SQUARE) if self._exact else measures)
        self._bounds = {} if self._exact else {SLACK: spread, SQUARE: scale.measure(layout.lowest, SQUARE)}

    def serves(self, chunk: Binned, conditions: Conditions, scale: Scale, wanted: Array) -> bool:
        return self._source == (chunk, conditions, scale) and bool(locate(self._wanted, wanted)[1].all())

    def sums(self, slices: Array, squares: bool, bench: Bench) -> Array:
        numbers = np.zeros(self._wanted[-1] + 1, np.int32)
        numbers[self._wanted] = np.arange(len(self._wanted))
        bounds = [measure for measure in self._bounds if squares or measure != SQUARE]
        self._weights = self._summands.columns | {MEASURES[bound]: self._bounds[bound] for bound in bounds}
        totals = self._totals_by_subtraction(numbers[slices], bench)
        sums = self._summands.sums(totals[: len(totals) - len(bounds)])
        if bounds:
            sums[bounds] = totals[-len(bounds) :]
            sums[SLACK] += sums[SIZE] > 0  # never zero, because the squares may be missing
        return sums

    def _totals_by_subtraction(self, slices: Array, bench: Bench) -> Array:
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
        totals = self._totals(np.vstack(terms), bench)
        parts = np.split(totals, np.cumsum([len(term) for term in terms[:-1]], dtype=int), axis=1)
        for depth, (flipped, parent_of) in reversed(list(enumerate(steps))):
            parts[depth][:, flipped] = parts[depth + 1][:, parent_of] - parts[depth][:, flipped]
        return parts[0]

    def _totals(self, slices: Array, bench: Bench) -> Array:
        # Only the blocks of a slice's sparsest condition are visited.
        each, sparsest = np.arange(len(slices)), self._cost[slices].argmin(axis=1)
        slices[each, sparsest], slices[:, 0] = slices[:, 0].copy(), slices[each, sparsest]
        candidates = {f"condition_{place}": column for place, column in enumerate(slices.T)}
        tables = {
            "candidates": arrow_table({"id": each.astype(np.int32), **candidates}),
            "anchors": self._anchors(slices[:, 0], bench.threads),
        }
        if slices.shape[1] > 1:
            tables["blocks"] = self._blocks(slices[:, 1:])
        shape = {"level": slices.shape[1], "words": self._bits.shape[2], "weights": list(self._weights)}
        result = bench.session.arrow("engines/count_bits", tables, **shape)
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

    def _anchors(self, conditions: Array, threads: int) -> pa.Table:
        block, condition, words = self._nonempty(conditions)
        weights = {name: values[block] for name, values in self._weights.items()}
        table = arrow_table(
            {"condition": condition, "first_key": block * len(self._cost), **weights, **words}
        )
        # DuckDB hands each thread whole batches.
        return pa.Table.from_batches(table.to_batches(min(len(table) // threads + 1, 2048)), table.schema)

    def _blocks(self, conditions: Array) -> pa.Table:
        block, condition, words = self._nonempty(conditions)
        return arrow_table({"key": block * len(self._cost) + condition, **words})
