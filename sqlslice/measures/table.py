"""The statistics of a whole table, or of the rows that a change adds or removes."""

from dataclasses import dataclass

from sqlslice.arrays import Array
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums


@dataclass
class TableStatistics:
    summands: Summands
    sums: Sums  # one column
    magnitudes: Array  # see `Summands.magnitudes`
    histogram: Array  # see measures/histogram.py
    max_error: float  # in the user's units; after a delete, an upper bound

    @property
    def rows(self) -> int:
        return int(self.sums.size[0])

    def total(self, name: str) -> int:
        """Of the absolute values of one of the measure's expressions, in its units."""
        return int(self.magnitudes[list(self.summands.exponents).index(name)])

    def plus(self, other: "TableStatistics", sign: int = 1) -> "TableStatistics":
        return TableStatistics(
            self.summands,
            Sums(self.sums.names, self.sums.array + sign * other.sums.array),
            self.magnitudes + sign * other.magnitudes,
            self.histogram + sign * other.histogram,
            max(self.max_error, other.max_error) if sign > 0 else self.max_error,
        )
