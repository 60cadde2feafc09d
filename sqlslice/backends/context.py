"""The DuckDB connection on which chunks of rows are evaluated."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.memo import Memo
from sqlslice.execution.session import Session

# The groups of a two-byte key, which DuckDB is told to sum in an array instead of a hash table.
ARRAY_GROUPS = 1 << 16
_MAX_CHUNK_BYTES = 512 << 20
_UNITS = {"bytes": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40, "PiB": 50}


class ExecutionContext:
    """It has a session of its own, so that its settings touch no other statement."""

    def __init__(self, session: Session) -> None:
        self.session = session
        [(self.threads, limit)] = session.rows("backends/prepare", array_bits=ARRAY_GROUPS.bit_length())
        amount, unit = limit.split()
        self.chunk_bytes = min(int(float(amount) * 2 ** _UNITS.get(unit, 60)) // 4, _MAX_CHUNK_BYTES)
        self.memo = Memo()

    def forget(self) -> None:
        self.memo = Memo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.forget()
        self.session.connection.close()


def scattered(result: Sequence[Array], count: int) -> Array:
    """A result's totals as a matrix with `count` columns, placed by the number in its first column."""
    places, *columns = result
    totals, places = np.zeros((len(columns), count), np.int64), places.astype(np.intp)
    for row, column in zip(totals, columns, strict=True):
        row[places] = column
    return totals
