"""Slices with their sums, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sqlslice.arrays import Array, unique_rows
from sqlslice.backends.binned import Slice
from sqlslice.features.predicates import NONE, Predicates
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums


@dataclass(frozen=True)
class Slices:
    predicates: Array  # a row per slice: its predicates in order, then NONE
    sums: Sums

    @classmethod
    def none(cls, summands: Summands, level: int = 0) -> "Slices":
        return cls(np.empty((0, level), np.int32), summands.no_sums(0))

    @classmethod
    def join(cls, parts: Sequence["Slices"]) -> "Slices":
        if len(parts) == 1:
            return parts[0]
        return cls(stack([part.predicates for part in parts]), Sums.join([part.sums for part in parts]))

    def __len__(self) -> int:
        return len(self.predicates)

    def __getitem__(self, chosen: Any) -> "Slices":
        if isinstance(chosen, slice):
            return Slices(self.predicates[chosen], self.sums[chosen])
        places = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Slices(self.predicates.take(places, axis=0), self.sums[places])


class ColumnSets(NamedTuple):
    """Slices of one level, grouped by their features."""

    features: Array  # a row for each set, in order
    cells: Array  # how many a cube needs along each of those features
    set_of: Array  # for each slice

    @classmethod
    def of(cls, slices: Array, predicates: Predicates) -> "ColumnSets":
        features, set_of = unique_rows(predicates.feature[slices], int(predicates.feature[-1]) + 1)
        cells = np.zeros(features.shape, np.intp)
        for needed, column in zip(cells.T, slices.T, strict=True):
            np.maximum.at(needed, set_of, predicates.cells_needed[column])
        return cls(features, cells, set_of)


def stack(parts: Sequence[Array], least_level: int = 0) -> Array:
    """Rows of predicates, padded to the deepest."""
    level = max([least_level, *(part.shape[1] for part in parts)])
    rows = np.full((sum(map(len, parts)), level), NONE, np.int32)
    start = 0
    for part in parts:
        rows[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return rows


def levels_of(predicates: Array) -> Array:
    return (predicates != NONE).sum(axis=1)


def as_tuples(predicates: Array) -> list[Slice]:
    return [tuple(predicate for predicate in row if predicate != NONE) for row in predicates.tolist()]


def as_rows(slices: Sequence[Slice]) -> Array:
    return stack([np.array([predicates], np.int32) for predicates in slices])


def parents_of(predicates: Array) -> tuple[Array, Array]:
    """Each slice without each of its predicates in turn, and the slice that each such parent belongs to."""
    owners, dropped = np.nonzero(predicates != NONE)
    kept = np.arange(max(predicates.shape[1] - 1, 0))
    return predicates[owners[:, None], kept + (kept >= dropped[:, None])], owners
