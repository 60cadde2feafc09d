"""Rows in DuckDB, read in chunks of bounded size."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from sqlslice import progress
from sqlslice.arrays import to_arrow, to_numpy
from sqlslice.backends.backend import ColumnAggregate, Partial
from sqlslice.backends.binned import Binned, Encoder
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.plans import plan_for
from sqlslice.backends.requests import Request
from sqlslice.backends.spill import Spill
from sqlslice.execution.session import Session, Tables
from sqlslice.execution.templates import identifier
from sqlslice.features.columns import Column

_chunk_numbers = itertools.count()


def rows_per_chunk(types: Mapping[str, str], chunk_bytes: int, in_memory: Collection[str] = ()) -> int:
    # Beside its values, a row has codes, bits, its error in several forms and a place in the sort order.
    row_bytes = 64 + sum(
        Column(name, kind).bytes_per_value * (name not in in_memory) + 6 for name, kind in types.items()
    )
    return max(chunk_bytes // row_bytes, 2048)


def in_chunks(batches: Iterable[pa.RecordBatch], most_rows: int) -> Iterator[pa.Table]:
    """Batches of any size as chunks that are nearly full, because each chunk has a fixed cost."""
    held: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        for start in range(0, len(batch), most_rows):
            piece = batch.slice(start, most_rows)
            if rows + len(piece) > most_rows:
                yield pa.Table.from_batches(held)
                held, rows = [], 0
            held.append(piece)
            rows += len(piece)
    if held:
        yield pa.Table.from_batches(held)


class DuckDBBackend:
    """Rows are binned once. They stay in memory between requests, or if too many in a temporary file."""

    def __init__(
        self,
        session: Session,
        context: ExecutionContext,
        relation: str,
        types: Mapping[str, str],
        condition: str | None = None,
        count: int | None = None,
        arrays: Mapping[str, pa.ChunkedArray] | None = None,
    ) -> None:
        """`arrays` are columns of the relation that are in memory already."""
        arrays = arrays if arrays and not condition else {}
        self._session, self._context = session, context
        self._source = {"relation": relation, "condition": condition}
        viewed = [name for name, array in arrays.items() if array.type != pa.string_view()]
        self._chunk_rows = rows_per_chunk(types, context.chunk_bytes, viewed)
        self._known_count = next(map(len, arrays.values()), count)
        self._arrays = {identifier(name): array for name, array in arrays.items()}
        self._columns: dict[str, pa.ChunkedArray] = {}
        self._encoder: Encoder | None = None
        self._binned: list[Binned] | Spill = []
        self._partial_reads = 2  # so many requests that read a few columns are run without binning all

    def __len__(self) -> int:
        return self._count

    def prefetch(self, columns: list[str]) -> None:
        if len(self) <= self._chunk_rows:
            self._whole(columns)

    def aggregate_columns(self, aggregate: ColumnAggregate[Partial]) -> Partial:
        chunks = self._chunks(aggregate.columns)
        return reduce(aggregate.merge, (aggregate.partial(*chunk, self._context.threads) for chunk in chunks))

    def run(self, encoder: Encoder, request: Request) -> Any:
        plan = plan_for(request)
        chunks: Iterable[Binned]
        if encoder is self._encoder:
            chunks = self._binned
        elif self._partial_reads and (only := plan.features()) is not None:
            self._partial_reads -= 1
            chunks = self._encoded(replace(encoder, only=only))
        else:
            self._encode(encoder)
            chunks = self._binned
        return reduce(plan.merge, (plan.partial(chunk, self._context) for chunk in chunks))

    @cached_property
    def _count(self) -> int:
        if self._known_count is not None:
            return self._known_count
        return self._session.rows("execution/select", columns=["count(*)"], **self._source)[0][0]

    def _chunks(self, columns: list[str]) -> Iterator[tuple[pa.Table, int]]:
        if len(self) <= self._chunk_rows:
            yield self._whole(columns), 0
            return
        first_row = 0
        batches = self._session.batches(
            "execution/select", self._chunk_rows, columns=_named(columns), **self._source
        )
        for chunk in in_chunks(batches, self._chunk_rows):
            progress.report("Reading rows", first_row / len(self))
            yield chunk, first_row
            first_row += len(chunk)

    def _whole(self, columns: list[str]) -> pa.Table:
        """Two statements may give rows in different orders: DuckDB runs a long IN list as a join.

        So the rows are numbered, or else read again with all columns where numbering would slow a filter.
        """
        given = [column for column in columns if column in self._arrays and column not in self._columns]
        self._columns.update((column, _without_views(self._arrays[column])) for column in given)
        if unread := [column for column in dict.fromkeys(columns) if column not in self._columns]:
            if self._source["condition"]:
                unread, self._columns = list(dict.fromkeys(columns)), {}
                table = select_columns(self._session, unread, None, **self._source)
            else:
                numbered = self._session.subquery("execution/numbered", **self._source)
                table = select_columns(self._session, [*unread, "sqlslice_place"], None, relation=numbered)
                if (np.diff(places := to_numpy(table.columns[-1])) < 0).any():
                    table = table.take(to_arrow(places.argsort()))
            self._columns.update(zip(unread, table.columns, strict=False))
        return pa.Table.from_arrays([self._columns[column] for column in columns], columns)

    def _encoded(self, encoder: Encoder) -> Iterator[Binned]:
        return (encoder.encode(chunk, self._context.threads) for chunk, _ in self._chunks(encoder.columns))

    def _encode(self, encoder: Encoder) -> None:
        self._encoder, self._binned = None, []
        if len(self) <= self._chunk_rows:
            self._binned = list(self._encoded(encoder))
            self._columns.clear()
        else:
            fits = len(self) * encoder.row_bytes <= self._context.binned_bytes
            binned: list[Binned] | Spill = [] if fits else Spill()
            for chunk in self._encoded(encoder):
                binned.append(replace(chunk, number=next(_chunk_numbers)))
            self._binned = binned
        self._encoder = encoder


def _without_views(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Few of Arrow's functions take the strings of polars."""
    return array.cast(pa.large_string()) if array.type == pa.string_view() else array


def select_columns(session: Session, columns: list[str], tables: Tables | None, **source: object) -> pa.Table:
    """The values of SQL expressions, for a `relation` and its `condition`."""
    return session.arrow("execution/select", tables, columns=_named(columns), **source)


def _named(columns: list[str]) -> list[str]:
    # No alias of ours may shadow a column that the user's filter names.
    return [f"{column} AS sqlslice_column_{place}" for place, column in enumerate(columns)]
