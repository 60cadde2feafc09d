"""The options that say what a search looks for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sqlslice.errors import OptionError, option
from sqlslice.options.checks import expect, is_count, is_number

STRATEGIES = ("P1", "P2", "P3")
DEFAULT_LEVEL = 3
# Unless a support is given, a learned slice of so many rows may be listed if it is confirmed.
SMALL_SLICE_ROWS = 20


@dataclass(frozen=True)
class SearchOptions:
    """What a search looks for. `max_level="auto"` is three levels, or fewer if they pass the limit."""

    k: int = 10
    alpha: float = 0.98
    min_support: int | float | None = None
    max_level: int | str | None = "auto"
    ranges: bool = True
    learn: bool | None = None  # by default as `ranges`
    distinct: bool = True
    min_gain: float = 0.05
    min_z: float = 4.0
    min_novelty: float = 0.5
    keep_ties: bool = False
    max_candidates: int = 60_000_000

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):
                object.__setattr__(self, name, value.item())
        for name in ("k", "max_candidates"):
            expect(name, getattr(self, name), is_count(getattr(self, name)), "a whole number of at least 1")
        expect("alpha", self.alpha, is_number(self.alpha) and 0 < self.alpha <= 1, "above 0 and at most 1")
        support, level = self.min_support, self.max_level
        holds = support is None or is_count(support) or (is_number(support) and 0 < support < 1)
        expect("min_support", support, holds, "a whole number of rows, or a share between 0 and 1")
        expect("max_level", level, level in (None, "auto") or is_count(level), "at least 1, or None")
        if self.learn is None:
            object.__setattr__(self, "learn", self.ranges)
        for name in ("ranges", "learn", "distinct", "keep_ties"):
            expect(name, getattr(self, name), isinstance(getattr(self, name), bool), "True or False")
        if self.learn and not self.ranges:
            raise OptionError(
                f"Got {option('learn', True)} with {option('ranges', False)}, but learned predicates are "
                "ranges and sets. Leave one of them out."
            )
        for name in ("min_gain", "min_z"):
            value = getattr(self, name)
            expect(name, value, is_number(value) and value >= 0, "a number of at least 0")
        novelty = self.min_novelty
        expect("min_novelty", novelty, is_number(novelty) and 0 <= novelty <= 1, "a share from 0 to 1")

    def support(self, rows: int) -> int:
        """The fewest rows that a slice needs."""
        if self.min_support is None:
            return max(-(-rows // 100), 8)
        if self.min_support >= 1:
            return int(self.min_support)
        # As a float, 0.07 * 100 would round up to 8.
        return max(math.ceil(Fraction(str(self.min_support)) * rows), 1)

    def least_rows(self, rows: int) -> int:
        """The fewest rows of a learned slice."""
        return min(self.support(rows), SMALL_SLICE_ROWS) if self.min_support is None else self.support(rows)

    @property
    def depth(self) -> int | None:
        return DEFAULT_LEVEL if isinstance(self.max_level, str) else self.max_level


def checked_strategies(strategies: Iterable[str]) -> tuple[str, ...]:
    names = tuple(str(name).upper() for name in ([strategies] if isinstance(strategies, str) else strategies))
    expect(
        "strategies",
        strategies,
        set(names) <= set(STRATEGIES),
        "some of 'P1', 'P2' and 'P3' (P4 is approximate)",
    )
    return names
