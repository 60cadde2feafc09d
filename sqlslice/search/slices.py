"""Slices with their sums, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sqlslice.arrays import Array, row_keys, tuples
from sqlslice.backends.binned import Slice
from sqlslice.backends.scale import no_sums
from sqlslice.features.predicates import NONE, Predicates


@dataclass(frozen=True)
class Slices:
    predicates: Array  # a row per slice: its predicates in order, then NONE
    sums: Array  # a column per slice

    @classmethod
    def none(cls, level: int = 0) -> "Slices":
        return cls(np.empty((0, level), np.int32), no_sums(0))

    @classmethod
    def join(cls, parts: Sequence["Slices"]) -> "Slices":
        if len(parts) == 1:
            return parts[0]
        return cls(
            stack([part.predicates for part in parts]),
            np.hstack([no_sums(0), *(part.sums for part in parts)]),
        )

    def __len__(self) -> int:
        return len(self.predicates)

    def __getitem__(self, chosen: Any) -> "Slices":
        if isinstance(chosen, slice):
            return Slices(self.predicates[chosen], self.sums[:, chosen])
        places = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Slices(self.predicates.take(places, axis=0), self.sums.take(places, axis=1))


class ColumnSets(NamedTuple):
    """Slices of one level, grouped by their features."""

    features: list[tuple[int, ...]]
    codes: list[tuple[int, ...]]  # how many a cube must tell apart along each feature
    counts: Array
    order: Array  # the slices' places, set by set

    @classmethod
    def of(cls, slices: Array, predicates: Predicates) -> "ColumnSets":
        features = predicates.feature[slices]
        keys = row_keys(features, len(predicates.features))
        order = keys.argsort()
        starts = np.flatnonzero(np.append(True, keys[order[1:]] != keys[order[:-1]]))
        codes = np.maximum.reduceat(predicates.codes_needed[slices[order]], starts)
        return cls(tuples(features[order[starts]]), tuples(codes), np.diff(starts, append=len(slices)), order)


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
