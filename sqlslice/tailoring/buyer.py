"""Carries out a strategy: draws batches, pays for every row, and keeps those that an open quota wants."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl

from sqlslice import progress
from sqlslice.tailoring.open_source import OpenSource
from sqlslice.tailoring.request import PurchaseRequest, amount
from sqlslice.tailoring.sampler import Sampler, SeenRows
from sqlslice.tailoring.strategies import BY_NAME, Supply

# Matches credited to every offer and quota before the first draw, so that no estimate is 0.
PRIOR_MATCHES = 0.5
MAX_BATCH = 1_000_000
BUDGET_SPENT = "the budget is spent"


@dataclass
class Offer:
    """A source with one of its filters, and the matches among the rows drawn through it so far."""

    source: int
    sampler: Sampler
    filter_index: int
    matched: np.ndarray
    drawn: int = 0
    exhausted: bool = False

    @property
    def quota(self) -> int | None:
        return self.sampler.opened.filters[self.filter_index]

    @property
    def price(self) -> Fraction:
        return self.sampler.opened.source.price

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
    def __init__(
        self, request: PurchaseRequest, open_sources: Sequence[OpenSource], earlier: int, cleanup: ExitStack
    ) -> None:
        self.request = request
        self.strategy = BY_NAME[request.strategy]
        seen = SeenRows()
        self.samplers = []
        for opened in open_sources:
            shuffle: object = earlier
            if not request.reshuffle:
                # A filter leaves gaps in the order that it drew from, so it gets an order of its own.
                filters = opened.filterable and request.conditions != ["true"]
                shuffle = f"filtered {earlier}" if filters else 0
            self.samplers.append(Sampler(opened, f"{request.seed} {shuffle}", seen, cleanup))
        self.wanted = np.array(request.wanted, np.int64)
        self.missing = self.wanted.copy()
        self.spent = Fraction(0)
        self.batches: list[Batch] = []
        self._offers = [
            Offer(source, sampler, filter_index, np.zeros_like(self.wanted))
            for source, sampler in enumerate(self.samplers)
            for filter_index in range(len(sampler.opened.filters))
        ]
        self._budget = None if request.budget is None else amount("budget", request.budget)
        self._generator = np.random.default_rng([request.seed, earlier])
        self._fruitless_draws = np.zeros_like(self.wanted)  # draws made for a quota before its first match

    def buy(self) -> None:
        if self.strategy.explores:
            self._explore()
        while view := self.supply():
            offers, quotas, supply = view
            per_match = supply.cost_per_match()
            for index, count in self.strategy.choose(supply, self._generator):
                cheapest = per_match[index] <= per_match.min(axis=0)
                self._exploit(offers[index], count, quotas if self.strategy.explores else quotas[cheapest])
            progress.report("Buying rows", 1 - self.missing.sum() / self.wanted.sum())

    def supply(self) -> tuple[list[Offer], np.ndarray, Supply] | None:
        """The offers and quotas that are still available, and what the strategy may know of them."""
        wanted = self._open()
        offers = [offer for offer in self._offers if self._is_available(offer, wanted)]
        if not offers:
            return None
        if self.strategy.explores:
            shares, left = np.array([offer.estimate() for offer in offers]), np.full(len(offers), np.inf)
        else:
            remaining = np.array([offer.sampler.remaining[offer.filter_index] for offer in offers])
            left = remaining[:, -1]
            shares = remaining[:, :-1] / left[:, None]
        quotas = np.flatnonzero(wanted & shares.any(axis=0))
        if not quotas.size:
            return None
        supply = Supply(
            sources=np.array([offer.source for offer in offers]),
            prices=np.array([float(offer.price) for offer in offers]),
            shares=shares[:, quotas],
            left=left,
            missing=self.missing[quotas],
            drawn=sum(offer.drawn for offer in self._offers),
            funds=math.inf if self._budget is None else float(self._budget - self.spent),
        )
        return offers, quotas, supply

    def unmet(self) -> dict[str, int]:
        return {
            quota: int(rows)
            for quota, rows in zip(self.request.conditions, self.missing, strict=True)
            if rows
        }

    def draws(self) -> pl.DataFrame:
        """A line for each source."""
        drawn, kept = [0] * len(self.samplers), [0] * len(self.samplers)
        for batch in self.batches:
            drawn[batch.offer.source] += len(batch.kept)
            kept[batch.offer.source] += int(batch.kept.sum())
        prices = [sampler.opened.source.price for sampler in self.samplers]
        return pl.DataFrame(
            {
                "source": [sampler.opened.name for sampler in self.samplers],
                "price": [float(price) for price in prices],
                "drawn": drawn,
                "kept": kept,
                "cost": [float(price * rows) for price, rows in zip(prices, drawn, strict=True)],
                "share": [rows / max(sum(drawn), 1) for rows in drawn],
            }
        )

    def notes(self) -> list[str]:
        copies = [
            f"The source {sampler.opened.name!r} repeats rows, and each counts once. "
            "If they are different rows, give them an id that tells them apart."
            for sampler in self.samplers
            if sampler.has_copies
        ]
        unmet = [
            f"The quota {quota} lacks {self.missing[index]:,} of {self.wanted[index]:,} rows: "
            f"{self._why_unmet(index)}."
            for index, quota in enumerate(self.request.quotas)
            if self.missing[index]
        ]
        return [*(note for sampler in self.samplers for note in sampler.opened.notes), *copies, *unmet]

    def _why_unmet(self, quota: int) -> str:
        if not self._open()[quota]:
            draws = self._fruitless_draws[quota]
            return f"it was given up after {draws:,} draws without a match (raise patience)"
        for offer in self._offers:
            may_hold = self.strategy.explores or offer.sampler.remaining[offer.filter_index, quota]
            if may_hold and not offer.exhausted and not self._affordable(offer):
                return BUDGET_SPENT
        return "the sources have no more matching rows that are not yet paid for"

    def _explore(self) -> None:
        """Draw the same number of rows from every source, as far as the budget allows."""
        rounds = math.ceil(self.request.alpha * float(self.wanted.sum()) ** (2 / 3))
        per_round = sum(sampler.opened.source.price for sampler in self.samplers)
        if self._budget is not None and per_round:
            rounds = min(rounds, self._budget // per_round)
        for offer in self._offers:
            goal = rounds // len(offer.sampler.opened.filters)
            while offer.drawn < goal and self._is_available(offer, self._open()):
                self._draw(offer, goal - offer.drawn)

    def _exploit(self, offer: Offer, count: int, aims: np.ndarray) -> None:
        wanted = self._open()
        if not self._is_available(offer, wanted):
            return
        if self.strategy.explores:
            count = min(count, offer.drawn // 2 + 1)  # an estimate is trusted only as far as its sample goes
        unseen = aims[(self.missing[aims] == self.wanted[aims]) & wanted[aims]]
        count = min(count, self._affordable(offer))
        promising = (
            not self.strategy.explores and offer.sampler.remaining[offer.filter_index, :-1][wanted].any()
        )
        if promising and not offer.sampler.holds(offer.filter_index, wanted, count):
            return
        if self._budget is None and unseen.size:
            count = min(count, self.request.patience - int(self._fruitless_draws[unseen].max()))
        self._fruitless_draws[unseen] += self._draw(offer, count)

    def _draw(self, offer: Offer, count: int) -> int:
        count = min(count, self._affordable(offer))
        positions = offer.sampler.upcoming(offer.filter_index, count)
        offer.exhausted = not positions.size
        matches = offer.sampler.matches[positions]
        # The batch ends with the row that fills a quota, since the plan changes there.
        filling = (matches.cumsum(axis=0) >= self.missing) & (self.missing > 0)
        if (ends := np.flatnonzero(filling.any(axis=1))).size:
            positions, matches = positions[: ends[0] + 1], matches[: ends[0] + 1]
        counted = matches & (self.missing > 0)
        offer.sampler.take(positions)
        offer.drawn += len(positions)
        offer.matched += matches.sum(axis=0)
        self.missing -= counted.sum(axis=0)
        self.spent += offer.price * len(positions)
        self.batches.append(Batch(offer, positions, counted.any(axis=1)))
        return len(positions)

    def _open(self) -> np.ndarray:
        """Which quotas are neither filled nor given up."""
        hopeless = (self.missing == self.wanted) & (self._fruitless_draws >= self.request.patience)
        return (self.missing > 0) & ~(hopeless & (self._budget is None))

    def _is_available(self, offer: Offer, wanted: np.ndarray) -> bool:
        asked = wanted.any() if offer.quota is None else wanted[offer.quota]
        has_rows = self.strategy.explores or offer.sampler.remaining[offer.filter_index, -1] > 0
        return bool(asked and has_rows and not offer.exhausted and self._affordable(offer))

    def _affordable(self, offer: Offer) -> int:
        """The largest batch that the budget allows."""
        if self._budget is None or not offer.price:
            return MAX_BATCH
        return min((self._budget - self.spent) // offer.price, MAX_BATCH)
