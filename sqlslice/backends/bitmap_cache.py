"""Keeps the bitmaps of one request for the next."""

from collections.abc import Hashable
from typing import Any

from sqlslice.backends.binned import Binned
from sqlslice.backends.spill import Spill


class BitmapCache:
    """The bitmaps for one key: of a single chunk in memory, or of several chunks on disk."""

    def __init__(self) -> None:
        self._key: object = None
        self._kept: dict[Hashable, Any] = {}
        self._spill: Spill | None = None

    def get(self, chunk: Binned, key: object, kind: Hashable) -> Any:
        """This chunk's cached bitmaps, or None. A different key clears the cache."""
        in_memory = chunk.number is None
        if (key := (key, chunk if in_memory else None)) != self._key:
            self._key, self._kept, self._spill = key, {}, None
        kept = self._kept.get((chunk.number, kind))
        if kept is None or in_memory:
            return kept
        spill, place = kept
        return spill[place]

    def put(self, chunk: Binned, kind: Hashable, bitmaps: object) -> None:
        """Cache bitmaps under the key of the last `get`."""
        entry = chunk.number, kind
        if chunk.number is not None:
            # Replacements go to a new file, so that the old one is freed with its last entry.
            if self._spill is None or (entry in self._kept and self._kept[entry][0] is self._spill):
                self._spill = Spill()
            bitmaps = self._spill, self._spill.append(bitmaps)
        self._kept[entry] = bitmaps
