"""What a caller asks for, checked before any source is opened."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Integral
from typing import Any

import duckdb

from sqlslice.errors import LimitError, OptionError, suggest
from sqlslice.options import is_number
from sqlslice.tailoring.strategies import STRATEGIES

EXPLORATION = 0.5
PATIENCE = 10_000
MAX_QUOTAS = 1_000
MAX_WANTED = 10**12


@dataclass(frozen=True)
class PurchaseRequest:
    quotas: Mapping[str, int]
    strategy: str = "lp"
    budget: float | None = None
    seed: int = 0
    alpha: float = EXPLORATION
    patience: int = PATIENCE
    reshuffle: bool = True

    def __post_init__(self) -> None:
        _check_quotas(self.quotas)
        if self.strategy not in STRATEGIES:
            raise OptionError(f"strategy is {self.strategy!r}. {suggest(str(self.strategy), STRATEGIES)}")
        if self.budget is not None:
            amount("budget", self.budget)
        amount("alpha", self.alpha)
        _check_whole("seed", self.seed, 0, 2**63 - 1)
        _check_whole("patience", self.patience, 1, MAX_WANTED)

    @property
    def conditions(self) -> list[str]:
        """A search may find no slice. That asks for no rows, which needs no case of its own."""
        return list(self.quotas) or ["false"]

    @property
    def wanted(self) -> list[int]:
        return list(self.quotas.values()) or [0]


def amount(name: str, value: Any) -> Fraction:
    """A number as it was written, so that three rows at 0.1 fit a budget of 0.3."""
    if not is_number(float(value) if isinstance(value, Decimal) else value) or value < 0:
        raise OptionError(f"{name} is {value!r}; expected a finite number, 0 or more.")
    return Fraction(repr(float(value)))


def _check_whole(name: str, value: Any, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise OptionError(f"{name} is {value!r}; expected a whole number from {least} to {most:,}.")


def _check_quotas(quotas: Mapping[str, int]) -> None:
    if not isinstance(quotas, Mapping) or not all(isinstance(quota, str) for quota in quotas):
        raise OptionError(
            f"quotas is {quotas!r}; expected SQL conditions with the rows wanted: {{'month >= 6': 200}}."
        )
    if len(quotas) > MAX_QUOTAS:
        raise LimitError(
            f"There are {len(quotas):,} quotas; the limit is {MAX_QUOTAS:,}. Buy in several calls."
        )
    for quota, wanted in quotas.items():
        _check_whole(f"The number of rows wanted for {quota!r}", wanted, 0, MAX_WANTED)
        try:
            duckdb.SQLExpression(quota)
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise OptionError(f"The quota {quota!r} is not one SQL condition. ({reason})") from None
