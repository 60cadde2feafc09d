"""Spares a question the work that the last one did on the same chunk."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

from sqlslice.engines.binned import Binned
from sqlslice.engines.spill import Spill


class Memo:
    """What was prepared for one purpose. It stays in memory or on disk, as its chunk does."""

    def __init__(self, purpose: object = None) -> None:
        self.purpose = purpose
        self._kept: dict[Hashable, Any] = {}

    def recall(self, chunk: Binned, kind: Hashable) -> Any:
        kept = self._kept.get((chunk.spill_number, kind))
        return kept if kept is None or chunk.spill_number is None else self._spill[kept]

    def keep(self, chunk: Binned, kind: Hashable, prepared: object) -> None:
        in_memory = chunk.spill_number is None
        self._kept[chunk.spill_number, kind] = prepared if in_memory else self._spill.append(prepared)

    @cached_property
    def _spill(self) -> Spill:
        return Spill()
