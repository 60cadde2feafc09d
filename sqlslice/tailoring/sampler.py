"""Samples a source without replacement: its rows in seeded random order, loaded one window at a time.

The values stay in DuckDB. Python holds only the keys of the loaded rows, and the quotas that they match.
"""

import hashlib
from contextlib import ExitStack

import numpy as np

from sqlslice.tailoring.open_source import OpenSource, as_flags
from sqlslice.tailoring.source import errors_naming

KEYS = ("content", "id", "hint")
PLACES = 2**64
# Each window costs one pass over the source, so it is taken with room to spare.
LOOKAHEAD = 4.4
LEAST_ROWS = 2048
LEAST_SHARE = 1 / 32


class SeenRows:
    """Gives equal content one slot, whichever source offers it, and marks the slots that are paid for."""

    def __init__(self) -> None:
        self.paid = np.empty(0, bool)
        self._contents = np.empty(0, np.uint64)
        self._slots = np.empty(0, np.int64)

    def slots(self, contents: np.ndarray) -> np.ndarray:
        order = np.argsort(contents)
        ordered = contents[order]
        at = np.searchsorted(self._contents, ordered)
        known = at < len(self._contents)
        known[known] = self._contents[at[known]] == ordered[known]
        new = ~known
        slots = np.empty(len(contents), np.int64)
        slots[order[known]] = self._slots[at[known]]
        slots[order[new]] = len(self.paid) + np.arange(new.sum())
        self._contents = np.insert(self._contents, at[new], ordered[new])
        self._slots = np.insert(self._slots, at[new], slots[order[new]])
        self.paid = np.concatenate([self.paid, np.zeros(new.sum(), bool)])
        return slots


class Sampler:
    """Draws from one source. `filter_index` is a position in `OpenSource.filters`."""

    def __init__(self, opened: OpenSource, seed: str, seen: SeenRows, cleanup: ExitStack) -> None:
        self.opened = opened
        self.remaining = opened.remaining.copy()
        self.windows: list[str] = []
        self.has_copies = False
        self.keys = np.empty((0, len(KEYS)), np.uint64)
        self.matches = np.empty((0, len(opened.quotas)), bool)
        self._slots = np.empty(0, np.int64)
        self._seen, self._cleanup = seen, cleanup
        self._salt = int.from_bytes(hashlib.sha256(f"{seed} {opened.name}".encode()).digest()[:8])
        self._reached = 0
        self._cursors = [0] * len(opened.filters)

    def upcoming(self, filter_index: int, count: int) -> np.ndarray:
        """The positions of the next unpaid rows; fewer than `count` only when no more pass the filter."""
        start, span = self._cursors[filter_index], count
        while True:
            found = self._unpaid(filter_index, start, start + span)
            if len(found) < count and start + span < len(self._slots):
                span *= 4
            elif len(found) >= count or not self._extend(count):
                self._cursors[filter_index] = found[0] if len(found) else len(self._slots)
                return found[:count]

    def holds(self, filter_index: int, quotas: np.ndarray, count: int) -> bool:
        """Whether an unpaid row matches one of these quotas. Duplicates can make `remaining` too high."""
        while True:
            found = self.upcoming(filter_index, count)
            if self.matches[found][:, quotas].any():
                return True
            if len(found) < count:
                self._recount()
                return False
            count *= 4

    def take(self, positions: np.ndarray) -> None:
        self._seen.paid[self._slots[positions]] = True
        self.remaining = np.maximum(self.remaining - self.opened.count_by_filter(self.matches[positions]), 0)

    def _unpaid(self, filter_index: int, start: int, stop: int) -> np.ndarray:
        wanted = ~self._seen.paid[self._slots[start:stop]]
        if (quota := self.opened.filters[filter_index]) is not None:
            wanted &= self.matches[start:stop, quota]
        return start + np.flatnonzero(wanted)

    def _extend(self, count: int) -> bool:
        if self._reached == PLACES:
            return False
        share = max(max(count * LOOKAHEAD, LEAST_ROWS) / max(self.opened.size, 1), LEAST_SHARE)
        first = self._reached
        self._reached = min(first + max(int(share * PLACES), 2 * first), PLACES)
        self._load(first, self._reached - 1)
        if self._reached == PLACES:
            self._recount()
        return True

    def _load(self, first: int, last: int) -> None:
        opened = self.opened
        values = {"opened": opened, "quotas": opened.quotas, "columns": opened.columns, "salt": self._salt}
        with errors_naming(opened.source, opened.name):
            window = opened.session.temporary("tailoring/window", first=first, last=last, **values)
            self.windows.append(self._cleanup.enter_context(window))
        listed = opened.session.arrow("tailoring/window_order", window=self.windows[-1], quotas=opened.quotas)
        keys = np.column_stack([listed[f"sqlslice_{key}"].to_numpy() for key in KEYS])
        contents, ids, _ = keys.T
        original = np.ones(len(ids), bool)  # copies share a place, so they are neighbours
        original[1:] = ids[1:] != ids[:-1]
        self.has_copies |= not original.all()
        self.keys = np.concatenate([self.keys, keys[original]])
        self.matches = np.concatenate([self.matches, as_flags(listed.columns[len(KEYS) :])[original]])
        self._slots = np.concatenate([self._slots, self._seen.slots(contents[original])])

    def _recount(self) -> None:
        self.remaining = self.opened.count_by_filter(self.matches[~self._seen.paid[self._slots]])
