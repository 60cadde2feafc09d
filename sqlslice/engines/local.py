"""Rows in DuckDB, read in chunks of bounded size."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from typing import IO

import pyarrow as pa

from sqlslice import progress
from sqlslice.bins.columns import Column
from sqlslice.engines.bench import Bench
from sqlslice.engines.binned import Binned, Encoder
from sqlslice.engines.rows import Answer, Question, Survey
from sqlslice.store.session import Session, Tables, translated


def rows_per_chunk(types: Mapping[str, str], chunk_bytes: int) -> int:
    # Beside its values, a row has codes, bits, its error in several forms and a place in the sort order.
    row_bytes = 64 + sum(Column(name, kind).bytes_per_value + 6 for name, kind in types.items())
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


class LocalRows:
    """One chunk stays in memory between questions; more are binned once, into a nameless temporary file."""

    def __init__(
        self,
        session: Session,
        bench: Bench,
        relation: str,
        types: Mapping[str, str],
        condition: str | None = None,
        count: int | None = None,
    ) -> None:
        self._session, self._bench = session, bench
        self._source = {"relation": relation, "condition": condition}
        self._chunk_rows = rows_per_chunk(types, bench.chunk_bytes)
        self._known_count = count
        self._columns: dict[str, pa.ChunkedArray] = {}
        self._encoder: Encoder | None = None
        self._binned: Binned | None = None
        self._peeks = 2  # so many questions about a few columns are answered without binning all
        self._spill: IO[bytes] | None = None

    def __len__(self) -> int:
        return self._count

    def __del__(self) -> None:
        self._forget_binned()

    def survey(self, survey: Survey[Answer]) -> Answer:
        chunks = self._chunks(survey.columns)
        return reduce(survey.merge, (survey.answer(*chunk, self._bench.threads) for chunk in chunks))

    def measure(self, encoder: Encoder, question: Question[Answer]) -> Answer:
        if encoder is self._encoder:
            chunks = self._binned_chunks()
        elif self._peeks and (only := question.features()) is not None:
            self._peeks -= 1
            chunks = self._encoded(replace(encoder, only=only))
        else:
            self._encode(encoder)
            chunks = self._binned_chunks()
        return reduce(question.merge, (question.answer(chunk, self._bench) for chunk in chunks))

    @cached_property
    def _count(self) -> int:
        if self._known_count is not None:
            return self._known_count
        return self._session.rows("store/select", columns=["count(*)"], **self._source)[0][0]

    def _chunks(self, columns: list[str]) -> Iterator[tuple[pa.Table, int]]:
        if len(self) <= self._chunk_rows:
            yield self._whole(columns), 0
            return
        first_row = 0
        batches = self._session.batches(
            "store/select", self._chunk_rows, columns=_named(columns), **self._source
        )
        for chunk in in_chunks(batches, self._chunk_rows):
            progress.report("Reading rows", first_row / len(self))
            yield chunk, first_row
            first_row += len(chunk)

    def _whole(self, columns: list[str]) -> pa.Table:
        if unread := [column for column in dict.fromkeys(columns) if column not in self._columns]:
            table = select_columns(self._session, unread, None, **self._source)
            self._columns.update(zip(unread, table.columns, strict=True))
        return pa.Table.from_arrays([self._columns[column] for column in columns], columns)

    def _encoded(self, encoder: Encoder) -> Iterator[Binned]:
        return (encoder.encode(chunk, self._bench.threads) for chunk, _ in self._chunks(encoder.columns))

    def _encode(self, encoder: Encoder) -> None:
        self._forget_binned()
        chunks = self._encoded(encoder)
        if len(self) <= self._chunk_rows:
            [self._binned] = chunks
            self._columns.clear()
        else:
            with translated("keep binned rows"):
                self._spill = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                for chunk in chunks:
                    pickle.dump(chunk, self._spill, protocol=5)
        self._encoder = encoder

    def _binned_chunks(self) -> Iterator[Binned]:
        if self._binned is not None:
            yield self._binned
        elif self._spill is not None:
            end = self._spill.seek(0, 2)
            self._spill.seek(0)
            while self._spill.tell() < end:
                yield pickle.load(self._spill)

    def _forget_binned(self) -> None:
        if self._spill is not None:
            self._spill.close()
        self._encoder = self._binned = self._spill = None


def select_columns(session: Session, columns: list[str], tables: Tables | None, **source: object) -> pa.Table:
    """The values of SQL expressions, for a `relation` and its `condition`."""
    return session.arrow("store/select", tables, columns=_named(columns), **source)


def _named(columns: list[str]) -> list[str]:
    # No alias of ours may shadow a column that the user's filter names.
    return [f"{column} AS sqlslice_column_{place}" for place, column in enumerate(columns)]
