"""The slices of a level that may have descendants worth listing, and the candidates that they make."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array, batches, locate, ragged_range, row_keys
from sqlslice.features.predicates import Predicates
from sqlslice.search.slices import Slices

_PAIRS_PER_BATCH = 400_000


class PrefixJoin:
    """Apriori's join of the sorted slices of one level: two with the same prefix make a candidate.

    A prefix is all predicates but the last. A group has one prefix and one last column, so its slices
    pair only with those of the later groups of that prefix.
    """

    def __init__(self, slices: Array, predicates: Predicates) -> None:
        new_prefix = np.ones(len(slices), bool)
        new_prefix[1:] = (slices[1:, :-1] != slices[:-1, :-1]).any(axis=1)
        new_group = new_prefix | (np.diff(predicates.feature[slices[:, -1]], prepend=-1) != 0)
        self._prefix, self._group = new_prefix.cumsum() - 1, new_group.cumsum() - 1
        self.group_starts = np.flatnonzero(new_group)

    @cached_property
    def group_sizes(self) -> Array:
        return np.bincount(self._group)

    @cached_property
    def later_groups(self) -> Array:
        """For each group, how many follow it in its prefix."""
        prefix = self._prefix[self.group_starts]
        return np.bincount(prefix).cumsum()[prefix] - np.arange(len(prefix)) - 1

    def pairs(self, among: Array | slice = slice(None)) -> int:
        in_prefix, in_group = np.bincount(self._prefix[among]), np.bincount(self._group[among])
        return int(in_prefix @ in_prefix - in_group @ in_group) // 2

    def group_pairs(self, groups: slice = slice(0, None)) -> tuple[Array, Array]:
        left, step = ragged_range(self.later_groups[groups])
        return left + groups.start, left + groups.start + step + 1

    def numbered_group_pairs(self, numbers: Array) -> tuple[Array, Array]:
        """Some of the pairs of groups, by their places among all."""
        ends = self.later_groups.cumsum()
        left = ends.searchsorted(numbers, "right")
        return left, left + 1 + numbers - (ends - self.later_groups)[left]


class Frontier:
    def __init__(self, slices: Slices, predicates: Predicates) -> None:
        """`slices` are in order."""
        self.slices, self._predicates = slices, predicates
        self.join = PrefixJoin(slices.predicates, predicates)
        self._keys = row_keys(slices.predicates, len(predicates))

    def column_sets(self, left: Array, right: Array) -> Array:
        """The features of the candidates that pairs of groups make."""
        features = self._predicates.feature[self.slices.predicates[self.join.group_starts]]
        return np.hstack([features[left], features[right, -1:]])

    def candidates(self, left: Array, right: Array) -> Iterator[tuple[Array, Array]]:
        """The candidates from pairs of groups whose parents are all here, and those parents' places."""
        starts, lengths = self.join.group_starts, self.join.group_sizes
        for batch in batches(lengths[left] * lengths[right], _PAIRS_PER_BATCH):
            widths = lengths[right[batch]]
            pair, step = ragged_range(lengths[left[batch]] * widths)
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
