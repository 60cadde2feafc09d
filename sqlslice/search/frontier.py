"""The slices of a level that may have descendants worth listing, and the candidates that they make."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array, batches, locate, row_keys, spread
from sqlslice.features.predicates import Predicates
from sqlslice.search.slices import Slices

_PAIRS_PER_BATCH = 400_000


class Siblings:
    """Sorted slices of one level. Two make a candidate if they differ only in their last predicate's column.

    A family shares all predicates but the last. A run is the part of a family with the same last column.
    """

    def __init__(self, slices: Array, predicates: Predicates) -> None:
        new_family = np.ones(len(slices), bool)
        new_family[1:] = (slices[1:, :-1] != slices[:-1, :-1]).any(axis=1)
        new_run = new_family | (np.diff(predicates.feature[slices[:, -1]], prepend=-1) != 0)
        self._family, self._run = new_family.cumsum() - 1, new_run.cumsum() - 1
        self.run_starts = np.flatnonzero(new_run)

    @cached_property
    def run_lengths(self) -> Array:
        return np.bincount(self._run)

    @cached_property
    def later_runs(self) -> Array:
        """For each run, how many follow it in its family."""
        family = self._family[self.run_starts]
        return np.bincount(family).cumsum()[family] - np.arange(len(family)) - 1

    def pairs(self, among: Array | slice = slice(None)) -> int:
        in_family, in_run = np.bincount(self._family[among]), np.bincount(self._run[among])
        return int(in_family @ in_family - in_run @ in_run) // 2

    def run_pairs(self, runs: slice = slice(0, None)) -> tuple[Array, Array]:
        left, step = spread(self.later_runs[runs])
        return left + runs.start, left + runs.start + step + 1

    def numbered_run_pairs(self, numbers: Array) -> tuple[Array, Array]:
        """Some of the pairs of runs, by their places among all."""
        ends = self.later_runs.cumsum()
        left = ends.searchsorted(numbers, "right")
        return left, left + 1 + numbers - (ends - self.later_runs)[left]


class Frontier:
    def __init__(self, slices: Slices, predicates: Predicates) -> None:
        """`slices` are in order."""
        self.slices, self._predicates = slices, predicates
        self.siblings = Siblings(slices.predicates, predicates)
        self._keys = row_keys(slices.predicates, len(predicates))

    def column_sets(self, left: Array, right: Array) -> Array:
        """The features of the candidates that pairs of runs make."""
        features = self._predicates.feature[self.slices.predicates[self.siblings.run_starts]]
        return np.hstack([features[left], features[right, -1:]])

    def candidates(self, left: Array, right: Array) -> Iterator[tuple[Array, Array]]:
        """The candidates from pairs of runs whose parents are all here, with the places of those parents."""
        starts, lengths = self.siblings.run_starts, self.siblings.run_lengths
        for batch in batches(lengths[left] * lengths[right], _PAIRS_PER_BATCH):
            widths = lengths[right[batch]]
            pair, step = spread(lengths[left[batch]] * widths)
            down, across = np.divmod(step, widths[pair])
            yield self._with_all_parents(
                starts[left[batch]][pair] + down, starts[right[batch]][pair] + across
            )

    def _with_all_parents(self, first: Array, second: Array) -> tuple[Array, Array]:
        known = self.slices.predicates
        candidates = np.hstack([known.take(first, axis=0), known[second, -1:]])
        parents = np.stack([first, second]).astype(np.int32)
        for dropped in range(known.shape[1] - 1):
            keys = row_keys(np.delete(candidates, dropped, axis=1), len(self._predicates))
            places, found = locate(self._keys, keys)
            candidates, parents = candidates[found], np.vstack([parents, places.astype(np.int32)])[:, found]
        return candidates, parents
