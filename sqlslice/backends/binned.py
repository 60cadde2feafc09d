"""A chunk of rows as codes and values, and which of its rows a condition selects."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, in_threads, to_numpy
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import Predicates
from sqlslice.measures.summands import Summands, Units

Slice = tuple[int, ...]
# The rows that any of some slices selects. No slices at all stand for every row.
Cover = tuple[Slice, ...]
EVERYWHERE: Cover = ()


def code_type(features: Sequence[Feature]) -> np.dtype:
    return np.min_scalar_type(max(feature.other for feature in features))


@dataclass(frozen=True, eq=False)
class Binned:
    codes: Array  # features × rows
    values: dict[str, Array]  # of the summed expressions, by their SQL
    number: int | None = None  # names one of several chunks, which may be read from disk for each request
    _summed: list[tuple[Summands, Units]] = field(default_factory=list, init=False)

    def summed(self, summands: Summands) -> Units:
        """What each row adds to each exact sum but the size. Learning takes turns between two summands."""
        for known, columns in self._summed:
            if known == summands:
                return columns
        units = summands.units(self.values)
        columns = {name: summands.summand(name, units) for name in summands.exact_names[1:]}
        self._summed[:] = [*self._summed[-1:], (summands, columns)]
        return columns

    def __len__(self) -> int:
        return self.codes.shape[1]

    def take(self, rows: Array) -> "Binned":
        return Binned(self.codes.take(rows, axis=1), self.values_at(rows))

    def values_at(self, rows: Array) -> dict[str, Array]:
        return {sql: values.take(rows) for sql, values in self.values.items()}


@dataclass(frozen=True, eq=False)
class Encoder:
    """Bins rows. A backend keeps the binned rows for as long as it is given the same encoder."""

    features: Sequence[Feature]
    expressions: Sequence[str]  # the SQL of all that requests will sum
    only: Sequence[int] | None = None  # the features to bin, if not all; the others get code 0

    @property
    def columns(self) -> list[str]:
        return [*(self.features[feature].column.sql for feature in self._binned), *self.expressions]

    @property
    def row_bytes(self) -> int:
        """Of a binned row, with a few summands in fixed point."""
        return len(self.features) * code_type(self.features).itemsize + 8 * len(self.expressions) + 48

    def encode(self, chunk: pa.Table, threads: int) -> Binned:
        binned = self._binned
        codes = np.zeros((len(self.features), len(chunk)), code_type(self.features))

        def encode_feature(column: int) -> None:
            self.features[binned[column]].encode(chunk.column(column), codes[binned[column]])

        in_threads(encode_feature, range(len(binned)), len(chunk), threads)
        values = (to_numpy(column) + 0.0 for column in chunk.columns[len(binned) :])
        return Binned(codes, dict(zip(self.expressions, values, strict=True)))

    @property
    def _binned(self) -> Sequence[int]:
        return range(len(self.features)) if self.only is None else self.only


class Conditions:
    """The predicates by their numbers, then the covers; NONE, as the last number, selects every row."""

    def __init__(self, predicates: Predicates, covers: Sequence[Cover] = ()) -> None:
        self.predicates, self.covers = predicates, [*covers, EVERYWHERE]

    def __len__(self) -> int:
        return len(self.predicates) + len(self.covers)

    def features(self, conditions: Array, within: Cover = EVERYWHERE) -> list[int]:
        """Those that the conditions, or any cover, read."""
        covering = [number for cover in (*self.covers, within) for part in cover for number in part]
        numbers = np.append(conditions % len(self), covering).astype(int)
        return np.unique(self.predicates.feature[numbers[numbers < len(self.predicates)]]).tolist()

    def select(self, codes: Array, conditions: Array) -> Array:
        """A mask of conditions × rows."""
        is_predicate = conditions < len(self.predicates)
        if is_predicate.all():
            return self.predicates.select(codes, conditions)
        masks = np.empty((len(conditions), codes.shape[1]), bool)
        masks[is_predicate] = self.predicates.select(codes, conditions[is_predicate])
        for place in np.flatnonzero(~is_predicate):
            masks[place] = self.covered(codes, self.covers[conditions[place] - len(self.predicates)])
        return masks

    def rows_in(self, chunk: Binned, cover: Cover) -> Binned:
        return chunk.take(np.flatnonzero(self.covered(chunk.codes, cover))) if cover else chunk

    def covered(self, codes: Array, cover: Cover) -> Array:
        mask = np.full(codes.shape[1], cover == EVERYWHERE)
        for predicates in cover:
            mask |= self.predicates.select(codes, np.array(predicates, int)).all(axis=0)
        return mask
