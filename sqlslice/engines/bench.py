"""The DuckDB connection on which chunks of rows are evaluated."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, to_numpy
from sqlslice.errors import DatabaseError
from sqlslice.store.session import Session

_MAX_CHUNK_BYTES = 512 << 20
_UNITS = {"bytes": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40, "PiB": 50}
# Cubes of up to this many bits are then summed in arrays, not in hash tables.
_CUBE_SETTINGS = {"enable_optimizer": True, "perfect_ht_threshold": 18}
# The second setting belongs to the whole database, so only one thread at a time may change and restore it.
_settings_lock = threading.RLock()


class Bench:
    """Its own session stays outside transactions: DuckDB has no statistics on uncommitted tables."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.threads, limit = self._settings(["threads", "memory_limit"]).values()
        amount, unit = limit.split()
        self.chunk_bytes = min(int(float(amount) * 2 ** _UNITS.get(unit, 60)) // 4, _MAX_CHUNK_BYTES)
        # Joins must run in the order written, and planning is most of a small statement's time.
        session.run("store/settings", settings={"enable_optimizer": False})
        self.kept: dict[Any, Any] = {}  # what the last question prepared, in case the next one needs it too

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.kept = {}
        self.session.connection.close()

    @contextmanager
    def optimizing(self) -> Iterator[None]:
        with _settings_lock:
            before = self._settings(list(_CUBE_SETTINGS))
            try:
                self.session.run("store/settings", settings=_CUBE_SETTINGS)
                yield
            finally:
                with suppress(DatabaseError):
                    self.session.run("store/settings", settings=before)

    def _settings(self, names: list[str]) -> dict[str, Any]:
        return dict(zip(names, self.session.rows("engines/current_settings", names=names)[0], strict=True))


def scattered(result: pa.Table, count: int) -> Array:
    """A result's totals as a matrix with `count` columns, placed by the number in its first column."""
    places, *columns = (to_numpy(column) for column in result.columns)
    totals = np.zeros((len(columns), count), np.int64)
    for row, column in zip(totals, columns, strict=True):
        row[places] = column
    return totals
