"""Spares a question the work that the last one did on the same chunk."""

from collections.abc import Hashable
from typing import Any

from sqlslice.backends.binned import Binned
from sqlslice.backends.spill import Spill


class Memo:
    """What was prepared for the latest purpose: for one chunk in memory, or on disk for spilled chunks."""

    def __init__(self) -> None:
        self._purpose: object = None
        self._kept: dict[Hashable, Any] = {}
        self._spill: Spill | None = None

    def recall(self, chunk: Binned, purpose: object, kind: Hashable) -> Any:
        """A new purpose drops all that was kept, and is the one that `keep` then serves."""
        in_memory = chunk.spill_number is None
        if (purpose := (purpose, chunk if in_memory else None)) != self._purpose:
            self._purpose, self._kept, self._spill = purpose, {}, None
        kept = self._kept.get((chunk.spill_number, kind))
        if kept is None or in_memory:
            return kept
        spill, place = kept
        return spill[place]

    def keep(self, chunk: Binned, kind: Hashable, prepared: object) -> None:
        key = chunk.spill_number, kind
        if chunk.spill_number is not None:
            # Replacements go to a new file, so that the old one is freed with its last entry.
            if self._spill is None or (key in self._kept and self._kept[key][0] is self._spill):
                self._spill = Spill()
            prepared = self._spill, self._spill.append(prepared)
        self._kept[key] = prepared
