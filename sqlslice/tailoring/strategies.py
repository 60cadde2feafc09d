"""Decides what to draw next. A strategy sees prices and shares of matching rows, never the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sqlslice.errors import require

Batches = list[tuple[int, int]]  # which offer to draw from, and how many rows

# A plan rests on expected yields, so only this part of it is drawn before planning again.
LP_STEP = 1 / 4
RATIOCOLL_STEP = 1 / 16
RANDOM_STEP = 1 / 32


@dataclass(frozen=True)
class Supply:
    """The offers that can still be drawn from, and the quotas that are still open.

    An offer is a source, or a filterable source that is asked for one quota's rows.
    """

    sources: np.ndarray
    prices: np.ndarray
    shares: np.ndarray  # offers × quotas
    left: np.ndarray  # rows per offer; infinite where that is not known
    missing: np.ndarray
    drawn: int = 0
    funds: float = math.inf

    def weights(self) -> np.ndarray:
        """Prices on a scale of 1, with free rows at a trifle so that no plan takes more than it needs."""
        paid = self.prices[self.prices > 0]
        return np.maximum(self.prices, paid.min() * 1e-6) / paid.min() if paid.size else self.prices + 1

    def cost_per_match(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return self.weights()[:, None] / self.shares


def plan(supply: Supply) -> np.ndarray:
    """The draws per offer that meet the quotas in expectation at the least cost.

    Where sources or funds fall short, the plan supplies as many of the missing rows as it can.
    """
    optimize = require("scipy.optimize", "tailoring")
    offers, quotas = supply.shares.shape
    per_match = supply.cost_per_match()
    # Leaving a row missing costs more than getting it in the dearest way.
    penalty = 2 * per_match[np.isfinite(per_match)].max(initial=1)
    weights = np.concatenate([supply.weights(), np.full(quotas, penalty)])
    rows, limits = -np.hstack([supply.shares.T, np.eye(quotas)]), -supply.missing.astype(float)
    if math.isfinite(supply.funds) and (dearest := supply.prices.max()):
        rows = np.vstack([rows, np.concatenate([supply.prices / dearest, np.zeros(quotas)])])
        limits = np.append(limits, supply.funds / dearest)
    solution = optimize.milp(
        weights / max(1, penalty / 1e12),
        constraints=optimize.LinearConstraint(rows, ub=limits),
        bounds=optimize.Bounds(0, np.concatenate([supply.left, np.full(quotas, np.inf)])),
    )
    return solution.x[:offers] if solution.success else np.zeros(offers)


def _random(supply: Supply, generator: np.random.Generator) -> Batches:
    """Every source is as likely as any other, whatever it costs or holds."""
    _, source, offers_of_source = np.unique(supply.sources, return_inverse=True, return_counts=True)
    chances = 1 / offers_of_source[source] / len(offers_of_source)
    funded = supply.funds / supply.prices.max() if supply.prices.any() else math.inf
    ahead = min(supply.missing.max(), funded, supply.left.sum())
    sizes = generator.multinomial(math.ceil(max(supply.drawn, ahead) * RANDOM_STEP), chances)
    return [(int(offer), int(sizes[offer])) for offer in generator.permutation(np.flatnonzero(sizes))]


def _ratiocoll(supply: Supply, generator: np.random.Generator) -> Batches:
    """Serve the quota that would cost most on its own, from the offer that is cheapest for it."""
    per_match = supply.cost_per_match()
    quota = np.argmax(supply.missing * per_match.min(axis=0))
    offer = int(np.argmin(per_match[:, quota]))
    return [(offer, math.ceil(supply.missing[quota] / supply.shares[offer, quota] * RATIOCOLL_STEP))]


def _lp(supply: Supply, generator: np.random.Generator) -> Batches:
    """Draw a part of the plan's largest item, or of an offer that the plan uses up."""
    draws = plan(supply)
    offer = int(np.argmax(draws))
    if (used_up := np.flatnonzero(draws >= supply.left - 1e-6)).size:
        # Bargains go first: a dearer source may hold the same rows, and need not be searched for them.
        offer = int(used_up[np.argmin(supply.cost_per_match()[used_up].min(axis=1))])
    if draws[offer] <= 0:  # prices too far apart for the solver
        return _ratiocoll(supply, generator)
    return [(offer, math.ceil(draws[offer] * LP_STEP))]


@dataclass(frozen=True)
class Strategy:
    choose: Callable[[Supply, np.random.Generator], Batches]
    explores: bool = False  # it estimates shares from the rows that it paid for


BY_NAME = {
    "random": Strategy(_random),
    "ratiocoll": Strategy(_ratiocoll),
    "explore-exploit": Strategy(_ratiocoll, explores=True),
    "lp": Strategy(_lp),
    "explore-lp": Strategy(_lp, explores=True),
}
STRATEGIES = tuple(BY_NAME)
