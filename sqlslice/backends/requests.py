"""The contract with a backend: named sums, grouped by bins, over some rows. Requests are plain data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlslice.arrays import Array
from sqlslice.backends.binned import EVERYWHERE, Binned, Conditions, Cover
from sqlslice.features.predicates import Rule
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums
from sqlslice.measures.table import TableStatistics


@dataclass(frozen=True)
class TotalsRequest:
    """The statistics of all rows, and how many of them have each code. Gives `Totals`."""

    summands: Summands
    codes: dict[int, int]  # for each feature to count, how many codes it has
    few_rows: int = 0


class Totals(NamedTuple):
    table: TableStatistics
    counts: dict[int, Array]  # by feature
    rows: Binned | None  # the rows themselves, if they are at most `few_rows`


@dataclass(frozen=True)
class SlicesRequest:
    """The sums of slices, within the rows of a cover. Gives `SliceSums`."""

    summands: Summands
    conditions: Conditions
    slices: Array  # a row of conditions for each
    within: Cover = EVERYWHERE
    exact: bool = False  # else close bounds will do
    reported: bool = False  # also sum the measure's reported expressions; needs `exact`
    merged: bool = False  # first sum the rows that meet the same predicates; gives exact sums
    squares: bool = True  # whether bounds on the squares are worth their cost
    side: Literal["high", "low"] | None = None  # only the rows whose errors are above the cut, or the others
    refinements: int = 0  # each narrows the bounds on the errors many times over


class SliceSums(NamedTuple):
    sums: Sums
    max_error: Array | None = None  # given with exact sums
    reported: Sums | None = None


class Grid(NamedTuple):
    """A cube's cells: along each feature its first segments, of which the last stands for all the rest."""

    features: tuple[int, ...]
    shape: tuple[int, ...]
    cover: Cover = EVERYWHERE

    @property
    def cells(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class CubesRequest:
    """The exact sums in every cell of some grids. Gives `Sums`, for one grid after another."""

    summands: Summands
    conditions: Conditions
    grids: Sequence[Grid]


class Sample(NamedTuple):
    """A share of the rows, chosen by a hash of some features' codes, and so the same in any order."""

    features: Sequence[int] = ()
    share: float = 1


@dataclass(frozen=True)
class BundlesRequest:
    """The size, clipped error and mass in every cell of cubes on bundles. Gives `Sums`, cube after cube."""

    summands: Summands
    bundles: Sequence[dict[int, Array]]  # by feature, what each of its codes adds to the number of the cell
    width: int  # the cells along every axis
    cubes: Sequence[tuple[int, ...]]
    sample: Sample


class Region(NamedTuple):
    """The rows of a slice, apart from those in any of some others."""

    inside: Rule = ()
    outside: tuple[Rule, ...] = ()


class Axis(NamedTuple):
    """A histogram's bins: NULL, then a feature's codes in runs of 2 ** shift. The last takes the rest."""

    feature: int
    shift: int
    bins: int


@dataclass(frozen=True)
class HistogramsRequest:
    """Histograms of some features in each region. Gives `RegionSums`."""

    summands: Summands
    regions: Sequence[tuple[Region, Sequence[Axis]]]


class RegionSums(NamedTuple):
    totals: Sums  # exact, for each region
    bins: Sums  # size, error and mass in each bin, for one region and axis after another


Request = TotalsRequest | SlicesRequest | CubesRequest | BundlesRequest | HistogramsRequest
