"""The DuckDB connection on which chunks of rows are evaluated."""

from typing import Self

from sqlslice.backends.bitmap_cache import BitmapCache
from sqlslice.execution.session import Session

# The groups of a two-byte key, which DuckDB is told to sum in an array instead of a hash table.
ARRAY_GROUPS = 1 << 16
_MAX_CHUNK_BYTES = 512 << 20
_MAX_BINNED_BYTES = 1 << 30
_UNITS = {"bytes": 0, "KiB": 10, "MiB": 20, "GiB": 30, "TiB": 40, "PiB": 50}


class ExecutionContext:
    """Threads, memory, cached bitmaps, and a session whose settings touch no other statement."""

    def __init__(self, session: Session) -> None:
        self.session = session
        [(self.threads, limit)] = session.rows("backends/prepare", array_bits=ARRAY_GROUPS.bit_length())
        amount, unit = limit.split()
        quarter = int(float(amount) * 2 ** _UNITS.get(unit, 60)) // 4
        self.chunk_bytes, self.binned_bytes = min(quarter, _MAX_CHUNK_BYTES), min(quarter, _MAX_BINNED_BYTES)
        self.bitmaps = BitmapCache()

    def forget(self) -> None:
        self.bitmaps = BitmapCache()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.forget()
        self.session.connection.close()
