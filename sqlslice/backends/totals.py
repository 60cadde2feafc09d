"""The totals of all rows: rough ones that choose the fixed-point units, and exact ones in those units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, in_threads, to_numpy
from sqlslice.backends.backend import Backend, ColumnAggregate, Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.requests import Totals, TotalsRequest
from sqlslice.measures.histogram import error_histogram
from sqlslice.measures.summands import Magnitude
from sqlslice.measures.table import TableStatistics


class _Magnitudes(ColumnAggregate[Array]):
    def __init__(self, expressions: Sequence[str]) -> None:
        self.columns = list(expressions)

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> Array:
        absolute = (np.abs(to_numpy(column)) for column in chunk.columns)
        return np.array([(values.sum(), np.square(values, out=values).sum()) for values in absolute])

    def merge(self, first: Array, second: Array) -> Array:
        return first + second


def magnitudes(rows: Backend, expressions: Sequence[str]) -> dict[str, Magnitude]:
    totals = rows.aggregate_columns(_Magnitudes(expressions)).tolist()
    return dict(zip(expressions, map(Magnitude._make, totals), strict=True))


@dataclass(frozen=True)
class SumAll(Plan[Totals]):
    request: TotalsRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> Totals:
        summands, codes = self.request.summands, self.request.codes
        units = summands.units(chunk.values, reported=True)
        sums = summands.row_sums(units, summands.names)
        largest = float(chunk.values[summands.measure.error].max(initial=0))
        histogram = error_histogram(np.abs(units["error"]))
        table = TableStatistics(summands, sums, summands.magnitudes(units, sums), histogram, largest)

        def count(feature: int) -> Array:
            return np.bincount(chunk.codes[feature], minlength=codes[feature])

        counts = dict(zip(codes, in_threads(count, list(codes), len(chunk), context.threads), strict=True))
        return Totals(table, counts, chunk if 0 < len(chunk) <= self.request.few_rows else None)

    def merge(self, first: Totals, second: Totals) -> Totals:
        counts = {feature: own + second.counts[feature] for feature, own in first.counts.items()}
        return Totals(first.table.plus(second.table), counts, None)
