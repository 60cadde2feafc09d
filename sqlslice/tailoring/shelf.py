"""A source's rows in seeded random order, looked up a stretch at a time.

The values stay in DuckDB. Python holds only the keys of the stretches so far, and the quotas they match.
"""

import hashlib
from contextlib import ExitStack

import numpy as np

from sqlslice.tailoring.feed import Feed, as_flags
from sqlslice.tailoring.source import blamed_on

KEYS = ("content", "id", "hint")
PLACES = 2**64
# Each stretch costs one pass over the source, so it is taken with room to spare.
LOOKAHEAD = 4.4
LEAST_ROWS = 2048
LEAST_SHARE = 1 / 32


class Register:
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


class Shelf:
    """Rows are asked for by `lane`: one of the feed's, that is all rows or those of one quota."""

    def __init__(self, feed: Feed, seed: str, register: Register, cleanup: ExitStack) -> None:
        self.feed = feed
        self.stock = feed.stock.copy()
        self.windows: list[str] = []
        self.has_copies = False
        self.keys = np.empty((0, len(KEYS)), np.uint64)
        self.matches = np.empty((0, len(feed.quotas)), bool)
        self._slots = np.empty(0, np.int64)
        self._register, self._cleanup = register, cleanup
        self._salt = int.from_bytes(hashlib.sha256(f"{seed} {feed.name}".encode()).digest()[:8])
        self._reached = 0
        self._cursors = [0] * len(feed.lanes)

    def upcoming(self, lane: int, count: int) -> np.ndarray:
        """The positions of the next unpaid rows; fewer than `count` only when the lane runs out."""
        start, span = self._cursors[lane], count
        while True:
            found = self._unpaid(lane, start, start + span)
            if len(found) < count and start + span < len(self._slots):
                span *= 4
            elif len(found) >= count or not self._extend(count):
                self._cursors[lane] = found[0] if len(found) else len(self._slots)
                return found[:count]

    def holds(self, lane: int, quotas: np.ndarray, count: int) -> bool:
        """Whether any row for these quotas is left, which copies can make the stock claim wrongly."""
        while True:
            found = self.upcoming(lane, count)
            if self.matches[found][:, quotas].any():
                return True
            if len(found) < count:
                self._recount()
                return False
            count *= 4

    def take(self, positions: np.ndarray) -> None:
        self._register.paid[self._slots[positions]] = True
        self.stock = np.maximum(self.stock - self.feed.tally(self.matches[positions]), 0)

    def _unpaid(self, lane: int, start: int, stop: int) -> np.ndarray:
        wanted = ~self._register.paid[self._slots[start:stop]]
        if (quota := self.feed.lanes[lane]) is not None:
            wanted &= self.matches[start:stop, quota]
        return start + np.flatnonzero(wanted)

    def _extend(self, count: int) -> bool:
        if self._reached == PLACES:
            return False
        share = max(max(count * LOOKAHEAD, LEAST_ROWS) / max(self.feed.size, 1), LEAST_SHARE)
        first = self._reached
        self._reached = min(first + max(int(share * PLACES), 2 * first), PLACES)
        self._load(first, self._reached - 1)
        if self._reached == PLACES:
            self._recount()
        return True

    def _load(self, first: int, last: int) -> None:
        feed = self.feed
        values = {"feed": feed, "quotas": feed.quotas, "columns": feed.columns, "salt": self._salt}
        with blamed_on(feed.source, feed.name):
            window = feed.session.temporary("tailoring/window", first=first, last=last, **values)
            self.windows.append(self._cleanup.enter_context(window))
        listed = feed.session.arrow("tailoring/window_order", window=self.windows[-1], quotas=feed.quotas)
        keys = np.column_stack([listed[f"sqlslice_{key}"].to_numpy() for key in KEYS])
        contents, ids, _ = keys.T
        original = np.ones(len(ids), bool)  # copies share a place, so they are neighbours
        original[1:] = ids[1:] != ids[:-1]
        self.has_copies |= not original.all()
        self.keys = np.concatenate([self.keys, keys[original]])
        self.matches = np.concatenate([self.matches, as_flags(listed.columns[len(KEYS) :])[original]])
        self._slots = np.concatenate([self._slots, self._register.slots(contents[original])])

    def _recount(self) -> None:
        self.stock = self.feed.tally(self.matches[~self._register.paid[self._slots]])
