"""Decides what to draw next. A strategy sees an outlook, never the sources."""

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
class Outlook:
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


def plan(outlook: Outlook) -> np.ndarray:
    """The draws per offer that meet the quotas in expectation at the least cost.

    Where sources or funds fall short, the plan supplies as many of the missing rows as it can.
    """
    optimize = require("scipy.optimize", "tailoring")
    offers, quotas = outlook.shares.shape
    per_match = outlook.cost_per_match()
    # Leaving a row missing costs more than getting it in the dearest way.
    penalty = 2 * per_match[np.isfinite(per_match)].max(initial=1)
    weights = np.concatenate([outlook.weights(), np.full(quotas, penalty)])
    rows, limits = -np.hstack([outlook.shares.T, np.eye(quotas)]), -outlook.missing.astype(float)
    if math.isfinite(outlook.funds) and (dearest := outlook.prices.max()):
        rows = np.vstack([rows, np.concatenate([outlook.prices / dearest, np.zeros(quotas)])])
        limits = np.append(limits, outlook.funds / dearest)
    solution = optimize.milp(
        weights / max(1, penalty / 1e12),
        constraints=optimize.LinearConstraint(rows, ub=limits),
        bounds=optimize.Bounds(0, np.concatenate([outlook.left, np.full(quotas, np.inf)])),
    )
    return solution.x[:offers] if solution.success else np.zeros(offers)


def _random(outlook: Outlook, generator: np.random.Generator) -> Batches:
    """Every source is as likely as any other, whatever it costs or holds."""
    _, source, offers_of_source = np.unique(outlook.sources, return_inverse=True, return_counts=True)
    chances = 1 / offers_of_source[source] / len(offers_of_source)
    funded = outlook.funds / outlook.prices.max() if outlook.prices.any() else math.inf
    ahead = min(outlook.missing.max(), funded, outlook.left.sum())
    sizes = generator.multinomial(math.ceil(max(outlook.drawn, ahead) * RANDOM_STEP), chances)
    return [(int(offer), int(sizes[offer])) for offer in generator.permutation(np.flatnonzero(sizes))]


def _ratiocoll(outlook: Outlook, generator: np.random.Generator) -> Batches:
    """Serve the quota that would cost most on its own, from the offer that is cheapest for it."""
    per_match = outlook.cost_per_match()
    quota = np.argmax(outlook.missing * per_match.min(axis=0))
    offer = int(np.argmin(per_match[:, quota]))
    return [(offer, math.ceil(outlook.missing[quota] / outlook.shares[offer, quota] * RATIOCOLL_STEP))]


def _lp(outlook: Outlook, generator: np.random.Generator) -> Batches:
    """Draw a part of the plan's largest item, or of an offer that the plan uses up."""
    draws = plan(outlook)
    offer = int(np.argmax(draws))
    if (used_up := np.flatnonzero(draws >= outlook.left - 1e-6)).size:
        # Bargains go first: a dearer source may hold the same rows, and need not be searched for them.
        offer = int(used_up[np.argmin(outlook.cost_per_match()[used_up].min(axis=1))])
    if draws[offer] <= 0:  # prices too far apart for the solver
        return _ratiocoll(outlook, generator)
    return [(offer, math.ceil(draws[offer] * LP_STEP))]


@dataclass(frozen=True)
class Strategy:
    choose: Callable[[Outlook, np.random.Generator], Batches]
    explores: bool = False  # it estimates shares from the rows that it paid for


BY_NAME = {
    "random": Strategy(_random),
    "ratiocoll": Strategy(_ratiocoll),
    "explore-exploit": Strategy(_ratiocoll, explores=True),
    "lp": Strategy(_lp),
    "explore-lp": Strategy(_lp, explores=True),
}
STRATEGIES = tuple(BY_NAME)
