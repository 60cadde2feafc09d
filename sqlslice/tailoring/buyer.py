"""Carries out a strategy: draws batches, pays for every row, and keeps those that an open quota wants."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from sqlslice import progress
from sqlslice.tailoring.feed import Feed
from sqlslice.tailoring.request import Request, amount
from sqlslice.tailoring.shelf import Register, Shelf
from sqlslice.tailoring.strategies import BY_NAME, Outlook

# Matches credited to every offer and quota before the first draw, so that no estimate is 0.
PRIOR_MATCHES = 0.5
MAX_BATCH = 1_000_000


@dataclass
class Offer:
    """One lane of a source, and what paying for its rows has shown."""

    source: int
    shelf: Shelf
    lane: int
    matched: np.ndarray
    drawn: int = 0
    exhausted: bool = False

    @property
    def quota(self) -> int | None:
        return self.shelf.feed.lanes[self.lane]

    @property
    def price(self) -> Fraction:
        return self.shelf.feed.source.price

    def estimate(self) -> np.ndarray:
        shares = (self.matched + PRIOR_MATCHES) / (self.drawn + 1)
        if self.quota is not None:
            shares[self.quota] = 1
        return shares


@dataclass(frozen=True)
class Batch:
    offer: Offer
    positions: np.ndarray
    kept: np.ndarray


class Buyer:
    def __init__(self, request: Request, feeds: Sequence[Feed], earlier: int, cleanup: ExitStack) -> None:
        self.request = request
        self.strategy = BY_NAME[request.strategy]
        register = Register()
        # Filters leave gaps in the order that they drew from, so each purchase shuffles anew.
        self.shelves = [Shelf(feed, f"{request.seed} {earlier}", register, cleanup) for feed in feeds]
        self.wanted = np.array(request.wanted, np.int64)
        self.missing = self.wanted.copy()
        self.spent = Fraction(0)
        self.batches: list[Batch] = []
        self._offers = [
            Offer(source, shelf, lane, np.zeros_like(self.wanted))
            for source, shelf in enumerate(self.shelves)
            for lane in range(len(shelf.feed.lanes))
        ]
        self._budget = None if request.budget is None else amount("budget", request.budget)
        self._generator = np.random.default_rng([request.seed, earlier])
        self._in_vain = np.zeros_like(self.wanted)  # draws made for a quota before its first match

    def buy(self) -> None:
        if self.strategy.explores:
            self._explore()
        while view := self.look():
            offers, quotas, outlook = view
            per_match = outlook.cost_per_match()
            for index, count in self.strategy.choose(outlook, self._generator):
                cheapest = per_match[index] <= per_match.min(axis=0)
                self._exploit(offers[index], count, quotas if self.strategy.explores else quotas[cheapest])
            progress.report("Buying rows", 1 - self.missing.sum() / self.wanted.sum())

    def look(self) -> tuple[list[Offer], np.ndarray, Outlook] | None:
        """The offers and quotas that are still in play, and what the strategy may know of them."""
        wanted = self._open()
        offers = [offer for offer in self._offers if self._in_play(offer, wanted)]
        if not offers:
            return None
        if self.strategy.explores:
            shares, left = np.array([offer.estimate() for offer in offers]), np.full(len(offers), np.inf)
        else:
            stock = np.array([offer.shelf.stock[offer.lane] for offer in offers])
            left = stock[:, -1]
            shares = stock[:, :-1] / left[:, None]
        quotas = np.flatnonzero(wanted & shares.any(axis=0))
        if not quotas.size:
            return None
        outlook = Outlook(
            sources=np.array([offer.source for offer in offers]),
            prices=np.array([float(offer.price) for offer in offers]),
            shares=shares[:, quotas],
            left=left,
            missing=self.missing[quotas],
            drawn=sum(offer.drawn for offer in self._offers),
            funds=math.inf if self._budget is None else float(self._budget - self.spent),
        )
        return offers, quotas, outlook

    def unmet(self) -> dict[str, int]:
        return {
            quota: int(rows)
            for quota, rows in zip(self.request.conditions, self.missing, strict=True)
            if rows
        }

    def draws(self) -> pl.DataFrame:
        """A line for each source."""
        drawn, kept = [0] * len(self.shelves), [0] * len(self.shelves)
        for batch in self.batches:
            drawn[batch.offer.source] += len(batch.kept)
            kept[batch.offer.source] += int(batch.kept.sum())
        prices = [shelf.feed.source.price for shelf in self.shelves]
        return pl.DataFrame(
            {
                "source": [shelf.feed.name for shelf in self.shelves],
                "price": [float(price) for price in prices],
                "drawn": drawn,
                "kept": kept,
                "cost": [float(price * rows) for price, rows in zip(prices, drawn, strict=True)],
                "share": [rows / max(sum(drawn), 1) for rows in drawn],
            }
        )

    def notes(self) -> list[str]:
        copies = [
            f"The source {shelf.feed.name!r} repeats rows, and each counts once. "
            "If they are different rows, give them an id that tells them apart."
            for shelf in self.shelves
            if shelf.has_copies
        ]
        unmet = [
            f"{quota!r} lacks {self.missing[index]:,} of {self.wanted[index]:,} rows: "
            f"{self._why_unmet(index)}."
            for index, quota in enumerate(self.request.quotas)
            if self.missing[index]
        ]
        return [*(note for shelf in self.shelves for note in shelf.feed.notes), *copies, *unmet]

    def _why_unmet(self, quota: int) -> str:
        if not self._open()[quota]:
            return f"it was given up after {self._in_vain[quota]:,} draws without a match (raise patience)"
        for offer in self._offers:
            may_hold = self.strategy.explores or offer.shelf.stock[offer.lane, quota]
            if may_hold and not offer.exhausted and not self._affordable(offer):
                return "the budget is spent"
        return "the sources have no more matching rows that are not yet paid for"

    def _explore(self) -> None:
        """Draw the same number of rows from every source, as far as the budget allows."""
        rounds = math.ceil(self.request.alpha * float(self.wanted.sum()) ** (2 / 3))
        per_round = sum(shelf.feed.source.price for shelf in self.shelves)
        if self._budget is not None and per_round:
            rounds = min(rounds, self._budget // per_round)
        for offer in self._offers:
            goal = rounds // len(offer.shelf.feed.lanes)
            while offer.drawn < goal and self._in_play(offer, self._open()):
                self._draw(offer, goal - offer.drawn)

    def _exploit(self, offer: Offer, count: int, aims: np.ndarray) -> None:
        wanted = self._open()
        if not self._in_play(offer, wanted):
            return
        if self.strategy.explores:
            count = min(count, offer.drawn // 2 + 1)  # an estimate is trusted only as far as its sample goes
        unseen = aims[(self.missing[aims] == self.wanted[aims]) & wanted[aims]]
        count = min(count, self._affordable(offer))
        promising = not self.strategy.explores and offer.shelf.stock[offer.lane, :-1][wanted].any()
        if promising and not offer.shelf.holds(offer.lane, wanted, count):
            return
        if self._budget is None and unseen.size:
            count = min(count, self.request.patience - int(self._in_vain[unseen].max()))
        self._in_vain[unseen] += self._draw(offer, count)

    def _draw(self, offer: Offer, count: int) -> int:
        count = min(count, self._affordable(offer))
        positions = offer.shelf.upcoming(offer.lane, count)
        offer.exhausted = not positions.size
        matches = offer.shelf.matches[positions]
        # The batch ends with the row that fills a quota, since the plan changes there.
        filling = (matches.cumsum(axis=0) >= self.missing) & (self.missing > 0)
        if (ends := np.flatnonzero(filling.any(axis=1))).size:
            positions, matches = positions[: ends[0] + 1], matches[: ends[0] + 1]
        counted = matches & (self.missing > 0)
        offer.shelf.take(positions)
        offer.drawn += len(positions)
        offer.matched += matches.sum(axis=0)
        self.missing -= counted.sum(axis=0)
        self.spent += offer.price * len(positions)
        self.batches.append(Batch(offer, positions, counted.any(axis=1)))
        return len(positions)

    def _open(self) -> np.ndarray:
        """Which quotas are neither filled nor given up."""
        hopeless = (self.missing == self.wanted) & (self._in_vain >= self.request.patience)
        return (self.missing > 0) & ~(hopeless & (self._budget is None))

    def _in_play(self, offer: Offer, wanted: np.ndarray) -> bool:
        asked = wanted.any() if offer.quota is None else wanted[offer.quota]
        stocked = self.strategy.explores or offer.shelf.stock[offer.lane, -1] > 0
        return bool(asked and stocked and not offer.exhausted and self._affordable(offer))

    def _affordable(self, offer: Offer) -> int:
        """The largest batch that the budget allows."""
        if self._budget is None or not offer.price:
            return MAX_BATCH
        return min((self._budget - self.spent) // offer.price, MAX_BATCH)
