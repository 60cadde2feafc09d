"""A chunk of rows as codes and errors, and which of its rows a predicate selects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, in_threads, to_numpy
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import Predicates

Slice = tuple[int, ...]
# The rows that any of some slices selects. No slices at all stand for every row.
Cover = tuple[Slice, ...]
EVERYWHERE: Cover = ()


def code_type(features: Sequence[Feature]) -> np.dtype:
    return np.min_scalar_type(max(feature.other for feature in features))


@dataclass(frozen=True, eq=False)
class Binned:
    codes: Array  # features × rows
    errors: Array
    spill_number: int | None = None  # names a chunk that is read from disk anew for each question

    def __len__(self) -> int:
        return len(self.errors)

    def take(self, rows: Array) -> "Binned":
        return Binned(self.codes.take(rows, axis=1), self.errors.take(rows))


@dataclass(frozen=True, eq=False)
class Encoder:
    """Bins rows. Engines keep the binned rows for as long as they are given the same encoder."""

    features: Sequence[Feature]
    error: str  # SQL
    only: Sequence[int] | None = None  # the features to bin, if not all; the others get code 0

    @property
    def columns(self) -> list[str]:
        return [self.error, *(self.features[feature].column.sql for feature in self._binned)]

    def encode(self, chunk: pa.Table, threads: int) -> Binned:
        codes = np.zeros((len(self.features), len(chunk)), code_type(self.features))

        def encode_feature(column: int) -> None:
            feature = self._binned[column]
            self.features[feature].encode(chunk.column(column + 1), codes[feature])

        in_threads(encode_feature, range(len(self._binned)), len(chunk), threads)
        return Binned(codes, to_numpy(chunk.column(0)) + 0.0)

    @property
    def _binned(self) -> Sequence[int]:
        return range(len(self.features)) if self.only is None else self.only


class Conditions:
    """The predicates by their numbers, then the covers; NONE, as the last number, selects every row."""

    def __init__(self, predicates: Predicates, covers: Sequence[Cover] = ()) -> None:
        self.feature, self.low, self.high = predicates.feature, predicates.low, predicates.high
        self.covers = [*covers, EVERYWHERE]

    def __len__(self) -> int:
        return len(self.feature) + len(self.covers)

    def select(self, codes: Array, conditions: Array) -> Array:
        """A mask of conditions × rows."""
        is_predicate = conditions < len(self.feature)
        if is_predicate.all():
            return self._select_predicates(codes, conditions)
        masks = np.empty((len(conditions), codes.shape[1]), bool)
        masks[is_predicate] = self._select_predicates(codes, conditions[is_predicate])
        for place in np.flatnonzero(~is_predicate):
            masks[place] = self.covered(codes, self.covers[conditions[place] - len(self.feature)])
        return masks

    def rows_in(self, chunk: Binned, cover: Cover) -> Binned:
        return chunk.take(np.flatnonzero(self.covered(chunk.codes, cover))) if cover else chunk

    def covered(self, codes: Array, cover: Cover) -> Array:
        mask = np.full(codes.shape[1], cover == EVERYWHERE)
        for predicates in cover:
            mask |= self._select_predicates(codes, np.array(predicates)).all(axis=0)
        return mask

    def _select_predicates(self, codes: Array, predicates: Array) -> Array:
        low, high = (ends[predicates, None].astype(codes.dtype) for ends in (self.low, self.high))
        offsets = codes[self.feature[predicates]]
        offsets -= low  # unsigned, so codes below the run wrap around to large numbers
        return offsets <= high - low
