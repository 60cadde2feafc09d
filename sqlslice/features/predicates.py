"""Every predicate on a list of features. A predicate is a run of one feature's codes, named by a number."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from sqlslice.arrays import Array
from sqlslice.features.feature import MISSING, Feature

# Fills the places of a slice that has fewer predicates than its array has columns.
NONE = -1


@cache
def _ordered_runs(bins: int) -> Array:
    return np.stack(np.triu_indices(bins)) + 1


def _runs(feature: Feature) -> Array:
    """The lowest and highest code of each predicate, lower values first."""
    if feature.kind == "category":
        codes = np.array(sorted(range(feature.bins), key=feature.points.__getitem__), int) + 1
        runs = np.stack([codes, codes])
    else:
        runs = _ordered_runs(feature.bins)
        if feature.bins > 1:
            runs = np.delete(runs, feature.bins - 1, axis=1)
    return np.hstack([runs, [[1, MISSING], [feature.other, MISSING]]])


class Predicates:
    """Numbered by column and then by value, which is the order that breaks ties."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        runs = [_runs(feature) for feature in features]
        self.low, self.high = np.hstack(runs).astype(np.int32)
        self.feature = np.repeat(np.arange(len(features), dtype=np.int32), [run.shape[1] for run in runs])
        self._other = np.array([feature.other for feature in features])[self.feature]
        self.is_present = self.high == self._other
        self.is_range = self.low != self.high
        # The codes that a cube must tell apart for this predicate; its last code stands for all the rest.
        self.codes_needed = np.where(self.is_present, 2, self.high + 2)

    def __len__(self) -> int:
        return len(self.feature)

    def sizes(self) -> Array:
        return self._rows(self.low, self.high)

    def usable(self, ranges: bool) -> Array:
        """Which predicates exist for the current rows."""
        kind = np.array([feature.kind for feature in self.features])[self.feature]
        sizes, missing, present = self.sizes(), self._rows(MISSING, MISSING), self._rows(1, self._other)
        if not ranges:
            return ~self.is_range & ~self.is_present & (sizes > 0)
        # A value whose rows are all deleted has no bin in a search from scratch.
        ends_exist = (self._rows(self.low, self.low) > 0) & (self._rows(self.high, self.high) > 0)
        run = np.where(
            kind == "value", ends_exist & (sizes < present), (kind == "category") | (self._other > 2)
        )
        return (sizes > 0) & np.where(self.is_present, missing > 0, run | (self.low == MISSING))

    def renumbering(self, newer: "Predicates") -> Array:
        """Each predicate's number after categories were appended, and NONE's at the end."""
        number = {name: place for place, name in enumerate(newer._names())}
        return np.array([*(number[name] for name in self._names()), NONE], np.int32)

    def _names(self) -> list[tuple[int, ...]]:
        names = np.stack([self.feature, self.low, np.where(self.is_present, NONE, self.high)], axis=1)
        return list(map(tuple, names.tolist()))

    def _rows(self, low: Array | int, high: Array | int) -> Array:
        running = np.cumsum([0, *(count for feature in self.features for count in feature.counts)])
        starts = np.cumsum([0, *(len(feature.counts) for feature in self.features)])[self.feature]
        return running[starts + high + 1] - running[starts + low]
