"""The DuckDB connections on which chunks of rows are evaluated."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Self

import numpy as np

from sqlslice.arrays import Array, Item, in_threads, threads_pay
from sqlslice.engines.binned import Binned
from sqlslice.engines.memo import Memo
from sqlslice.store.connection import serial_session
from sqlslice.store.session import Session

# The groups of a two-byte key, which DuckDB is told to sum in an array instead of a hash table.
ARRAY_GROUPS = 1 << 16
_MAX_CHUNK_BYTES = 512 << 20
# Fewer items of unequal work would leave threads waiting for the last.
_BALANCED_ITEMS = 16
# The C allocator keeps about half of this for each thread that runs statements, outside the memory limit.
_BYTES_PER_THREAD = 1 << 30
_UNITS = {"bytes": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40, "PiB": 50}


class Bench:
    """It has a session of its own, so that its settings touch no other statement."""

    def __init__(self, session: Session) -> None:
        self._connections = ExitStack()
        self._idle: SimpleQueue[Session] = SimpleQueue()
        self.session = session
        self.threads, limit = self._prepare(session)
        amount, unit = limit.split()
        limit_bytes = int(float(amount) * 2 ** _UNITS.get(unit, 60))
        self.chunk_bytes = min(limit_bytes // 4, _MAX_CHUNK_BYTES)
        self._has_room = limit_bytes >= self.threads * _BYTES_PER_THREAD
        self._memo = Memo()

    def for_each(self, work: Callable[[Item, Session], None], items: Sequence[Item], rows_each: int) -> None:
        """Do some work for each item in a session, several at once if they are many and memory allows.

        Threads that share one GROUP BY each fill a table of all its groups, so they gain little over one.
        """
        many = len(items) >= max(self.threads, _BALANCED_ITEMS)
        if not (many and self._has_room and threads_pay(len(items), rows_each, self.threads)):
            for item in items:
                work(item, self.session)
            return

        def work_alone(item: Item) -> None:
            session = self._idle.get()
            try:
                work(item, session)
            finally:
                self._idle.put(session)

        while self._idle.qsize() < self.threads:
            self._prepare(session := serial_session())
            self._idle.put(session)
        in_threads(work_alone, items, rows_each, self.threads)

    def memo(self, chunk: Binned, *purpose: object) -> Memo:
        """The last memo if it has this purpose, or else a new one. Spilled chunks share theirs."""
        purpose += (chunk,) if chunk.spill_number is None else ()
        if purpose != self._memo.purpose:
            self._memo = Memo(purpose)
        return self._memo

    def forget(self) -> None:
        self._memo = Memo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.forget()
        self._connections.close()

    def _prepare(self, session: Session) -> tuple[int, str]:
        """Take the session over, and return its threads and its memory limit."""
        self._connections.enter_context(session.connection)
        [(threads, memory_limit)] = session.rows("engines/prepare", array_bits=ARRAY_GROUPS.bit_length())
        return threads, memory_limit


def scattered(result: Sequence[Array], count: int) -> Array:
    """A result's totals as a matrix with `count` columns, placed by the number in its first column."""
    places, *columns = result
    totals, places = np.zeros((len(columns), count), np.int64), places.astype(np.intp)
    for row, column in zip(totals, columns, strict=True):
        row[places] = column
    return totals
