"""Histograms in and around the listed slices. Kept current by updates, they show when to learn again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.backend import Run
from sqlslice.backends.binned import Slice
from sqlslice.backends.requests import Axis, HistogramsRequest, Region, RegionSums
from sqlslice.features.predicates import Predicates
from sqlslice.learning.groups import Histograms
from sqlslice.measures.score import Scorer
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums

# So many slices get a part of their own; the others count with the rest.
PARTS = 10
# Errors have moved if a run of bins has gained or lost this share of what a slice needs to score, and that
# is so many standard errors of its changed rows.
_MOVED_SHARE, _MOVED_Z = 0.4, 3.5


def regions_for(
    slices: Sequence[tuple], axes: Sequence[Axis], groups: Sequence[Axis]
) -> list[tuple[Region, Sequence[Axis]]]:
    """A partition of the rows, with all axes, and then each whole slice, with those of the groups."""
    first = tuple(slices[:PARTS])
    parts = [*(Region(part, first[:place]) for place, part in enumerate(first)), Region((), first)]
    every = list(dict.fromkeys([*axes, *groups]))
    return [*((part, every) for part in parts), *((Region(part), groups) for part in slices)]


def by_region(wanted: Sequence[tuple], sums: RegionSums) -> list[Histograms]:
    ends = iter(pairwise(np.cumsum([0, *(axis.bins for _, axes in wanted for axis in axes)]).tolist()))
    return [
        (sums.totals[place : place + 1], {axis.feature: sums.bins[slice(*next(ends))] for axis in axes})
        for place, (_, axes) in enumerate(wanted)
    ]


def for_groups(
    regions: Sequence[Histograms], slices: int, groups: Sequence[Axis]
) -> tuple[list[Histograms], list[dict[int, Array]]]:
    """From the histograms of `regions_for`, the parts and the sizes that `step_down` takes."""
    split = len(regions) - slices
    parts: list[Histograms] = [
        (totals, {axis.feature: own[axis.feature] for axis in groups}) for totals, own in regions[:split]
    ]
    return parts, [{number: bins.size for number, bins in own.items()} for _, own in regions[split:]]


@dataclass
class SliceHistograms:
    summands: Summands
    slices: list[Slice]
    axes: list[Axis]
    groups: list[Axis]
    now: RegionSums = field(init=False)
    then: Sums = field(init=False)  # the bins when they were first read
    changed: Array = field(init=False)  # for each bin, the rows that were added or removed since
    unsaved: list[tuple[Sums, Array]] | None = None  # changes with their rows; None if nothing is saved yet

    @property
    def regions(self) -> list[tuple[Region, Sequence[Axis]]]:
        """With the predicates' numbers in their place."""
        return regions_for(self.slices, self.axes, self.groups)

    def read(self, run: Run, predicates: Predicates) -> "SliceHistograms":
        self.now = self._request(run, predicates)
        self.then, self.changed = self.now.bins, np.zeros(len(self.now.bins), np.int64)
        return self

    def apply_delta(self, run: Run, predicates: Predicates, sign: int) -> None:
        delta = self._request(run, predicates)
        totals, bins = (Sums(sums.names, sign * sums.array) for sums in delta)
        self.now, self.changed = (
            RegionSums(self.now.totals + totals, self.now.bins + bins),
            self.changed + delta.bins.size,
        )
        if self.unsaved is not None:
            self.unsaved.append((bins, delta.bins.size))

    def have_moved(self, scorer: Scorer) -> bool:
        """Whether the changes have moved enough error to make or unmake a slice."""
        alpha, then, now = scorer.options.alpha, self.then, self.now.bins
        least = _MOVED_SHARE * max((1 - alpha) / alpha, 0.002) * scorer.scale * scorer.mass
        regions = self.regions[: -len(self.slices) or None]
        widths = np.array([axis.bins for _, axes in regions for axis in axes], int)
        owners = np.repeat(np.arange(len(regions)), [sum(axis.bins for axis in axes) for _, axes in regions])
        totals, places = self.now.totals, np.flatnonzero(self.changed[: len(owners)])
        # A bin that had few rows is expected to have its region's mean.
        mean, weight = (
            (totals.error / np.maximum(totals.mass, 1))[owners[places]],
            scorer.mass / scorer.rows * 20,
        )
        expected = (then.error[places] + mean * weight) / (then.mass[places] + weight)
        excess = now.error[places] - then.error[places] - expected * (now.mass[places] - then.mass[places])
        variance = np.maximum(
            scorer.squared_deviations(totals) / np.maximum(totals.size, 1), scorer.scale**2 * 1e-6
        )
        ends = places.searchsorted(widths.cumsum()).tolist()
        running, noise = (
            np.append(0, excess.cumsum()),
            np.append(0, (self.changed[places] * variance[owners[places]]).cumsum()),
        )
        for start, end in pairwise([0, *ends]) if np.ptp(running) >= least else ():
            own = running[start : end + 1]
            low, high = start + own.argmin(), start + own.argmax()
            if running[high] - running[low] >= max(least, _MOVED_Z * abs(noise[high] - noise[low]) ** 0.5):
                return True
        return False

    def _request(self, run: Run, predicates: Predicates) -> RegionSums:
        rules = [tuple(map(predicates.__getitem__, part)) for part in self.slices]
        return run(HistogramsRequest(self.summands, regions_for(rules, self.axes, self.groups)))
