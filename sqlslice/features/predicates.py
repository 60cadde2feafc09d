"""Predicates as sets of one feature's codes, and lists of them in which each is named by its number."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, arrow_lists, to_arrow
from sqlslice.features.columns import bin_numbers

# Fills the places of a slice that has fewer predicates than its array has columns.
NONE = -1
# A run that ends here also holds the codes that later rows will add.
OPEN = 2**16 - 1
_FEATURE_STEP = 2**17
# Up to so many runs are compared one by one, which is quicker than looking each code up.
_COMPARED_RUNS = 6

Run = tuple[int, int]  # the lowest and highest code


class Predicate(NamedTuple):
    feature: int
    runs: tuple[Run, ...]  # in order, and apart

    @classmethod
    def of_runs(cls, feature: int, runs: Iterable[Run]) -> "Predicate":
        joined: list[Run] = []
        for low, high in sorted(runs):
            joined.append((joined.pop()[0] if joined and joined[-1][1] + 1 >= low else low, high))
        return cls(feature, tuple(joined))

    @classmethod
    def of_codes(cls, feature: int, codes: Iterable[int]) -> "Predicate":
        return cls.of_runs(feature, ((code, code) for code in codes))

    def complement(self) -> "Predicate":
        ends = [-1, *(end for run in self.runs for end in run), OPEN + 1]
        gaps = zip(ends[::2], ends[1::2], strict=True)
        return Predicate(self.feature, tuple((low + 1, high - 1) for low, high in gaps if low + 1 < high))

    def intersection(self, other: "Predicate") -> "Predicate":
        overlaps = ((max(a, c), min(b, d)) for a, b in self.runs for c, d in other.runs)
        return Predicate(self.feature, tuple((low, high) for low, high in overlaps if low <= high))

    def holds(self, codes: Array) -> Array:
        """A mask of some rows, given their codes."""
        top = np.iinfo(codes.dtype).max
        if len(self.runs) > _COMPARED_RUNS:
            return self.mask(min(top, self.runs[-1][1]) + 2).take(codes, mode="clip")
        mask = np.zeros(len(codes), bool)
        for low, high in (run for run in self.runs if run[0] <= top):
            mask |= codes - low <= min(high, top) - low  # unsigned, so lower codes wrap around
        return mask

    def mask(self, codes: int) -> Array:
        """For each of the first codes, whether the predicate holds it."""
        mask = np.zeros(codes, bool)
        for low, high in self.runs:
            mask[low : high + 1] = True
        return mask


# A slice without a list of predicates to name them by: its predicates, in the order of their features.
Rule = tuple[Predicate, ...]


class Predicates:
    """A list of predicates, ordered by feature.

    The ends of a feature's runs cut its codes into *segments*, which no predicate splits. They are the cells
    of a cube along that feature.
    """

    def __init__(self, listed: Sequence[Predicate]) -> None:
        self.listed = listed
        runs = [(number, each.feature, *run) for number, each in enumerate(listed) for run in each.runs]
        self._owner, run_feature, self._run_low, self._run_high = np.array(runs, np.int32).reshape(-1, 4).T
        self._first_run = self._owner.searchsorted(np.arange(len(listed) + 1))
        self._last_run = self._first_run[1:] - 1
        self.feature = run_feature[self._last_run]
        self.low, self.high = self._run_low[self._first_run[:-1]], self._run_high[self._last_run]
        self._has_gaps = np.diff(self._first_run) > 1

    def __len__(self) -> int:
        return len(self.listed)

    def __getitem__(self, number: int) -> Predicate:
        return self.listed[number]

    def select(self, codes: Array, numbers: Array) -> Array:
        """For rows given as features × rows, a mask of these predicates × rows."""
        return self._contain(numbers, codes[self.feature[numbers]])

    def sizes(self, counts: Sequence[Array]) -> Array:
        """Each predicate's rows, from the rows of each code of each feature."""
        lengths = np.array(list(map(len, counts)))
        running, feature = np.concatenate([[0], *counts]).cumsum(), self.feature[self._owner]
        start, length = (lengths.cumsum() - lengths)[feature], lengths[feature]
        rows = (
            running[start + np.minimum(self._run_high + 1, length)]
            - running[start + np.minimum(self._run_low, length)]
        )
        return np.bincount(self._owner, rows, len(self)).astype(np.int64)

    def segments(self, feature: int) -> Array:
        """The first code of each segment."""
        start, end = self._segments.searchsorted([feature * _FEATURE_STEP, (feature + 1) * _FEATURE_STEP])
        return self._segments[start:end] % _FEATURE_STEP

    def segment_counts(self, features: int) -> Array:
        return np.bincount(self._segments // _FEATURE_STEP, minlength=features)

    @cached_property
    def cells_needed(self) -> Array:
        """The segments that a cube must tell apart for each predicate; its last cell takes all the rest."""
        last_end = np.where(self.high == OPEN, self._run_low[self._last_run], self.high + 1)
        return self._segment_of(last_end) + 1

    @cached_property
    def is_range(self) -> Array:
        """Whether a predicate holds more than one segment."""
        return (self._segment_of(self.high) > self._segment_of(self.low)) | (self.high == OPEN)

    def cells_of(self, feature: int, codes: Array, cells: int) -> Array:
        """For some codes of a feature, their cells in a cube."""
        first_codes = self.segments(feature)[:cells]
        if first_codes[-1] == len(first_codes) - 1:
            return np.minimum(codes, len(first_codes) - 1)
        return bin_numbers(codes, first_codes[1:].tolist()).astype(np.min_scalar_type(cells), copy=False)

    def members(self, numbers: Array, cells: int) -> Array:
        """A mask of these predicates × the first segments of each one's own feature."""
        firsts = self._segments.searchsorted(self.feature[numbers].astype(np.int64) * _FEATURE_STEP)
        segments = self._segments.take(firsts[:, None] + np.arange(cells), mode="clip")
        return self._contain(numbers, segments.astype(np.uint16))

    def runs_as_arrow(self) -> pa.Array:
        """For each predicate, a list of its runs as pairs."""
        pairs = arrow_lists(np.stack([self._run_low, self._run_high], axis=1))
        return pa.LargeListArray.from_arrays(to_arrow(self._first_run.astype(np.int64)), pairs)

    def renumbering(self, newer: "Predicates") -> Array:
        """Each predicate's number in a list that has more, and NONE's at the end."""
        number = {predicate: place for place, predicate in enumerate(newer.listed)}
        return np.array([*map(number.__getitem__, self.listed), NONE], np.int32)

    def _contain(self, numbers: Array, codes: Array) -> Array:
        """Whether each predicate holds the codes in its row of `codes`, which is overwritten."""
        gapped = np.flatnonzero(self._has_gaps[numbers])
        looked_up = [self.listed[numbers[place]].holds(codes[place]) for place in gapped]
        low, high = (ends[numbers, None].astype(codes.dtype) for ends in (self.low, self.high))
        codes -= low  # unsigned, so codes below the run wrap around to large numbers
        masks = codes <= high - low
        if looked_up:
            masks[gapped] = looked_up
        return masks

    @cached_property
    def _segments(self) -> Array:
        base = self.feature[self._owner].astype(np.int64) * _FEATURE_STEP
        return np.unique([base, base + self._run_low, base + (self._run_high + 1) % (OPEN + 1)])

    def _segment_of(self, codes: Array) -> Array:
        base = self.feature.astype(np.int64) * _FEATURE_STEP
        return self._segments.searchsorted(base + codes, "right") - 1 - self._segments.searchsorted(base)
