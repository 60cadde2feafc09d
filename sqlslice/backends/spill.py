"""Keeps what does not fit in memory."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

from sqlslice.execution.session import translated

_STEP = "keep binned rows"


class Spill:
    """A list that only grows, in a nameless temporary file."""

    def __init__(self) -> None:
        with translated(_STEP):
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []

    def append(self, item: object) -> int:
        """Return the item's place."""
        start = self._file.seek(0, os.SEEK_END)
        with translated(_STEP):
            pickle.dump(item, self._file, protocol=5)
        self._starts.append(start)
        return len(self._starts) - 1

    def __getitem__(self, place: int) -> Any:
        self._file.seek(self._starts[place])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._starts)))
