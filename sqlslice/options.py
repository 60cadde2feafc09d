"""The options of loading and searching, checked once."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any

import numpy as np

from sqlslice.errors import OptionError, suggest

LOSSES = ("zero-one", "log", "squared", "absolute", "false-positive", "false-negative")
BINNINGS = ("quantile", "width")
STRATEGIES = ("P1", "P2", "P3")
DEFAULT_BINS = 10
MAX_BINS = 250
DEFAULT_LEVEL = 3
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"|--.*")
_UNSTEADY = re.compile(
    r"\b((random|\w*uuid(v\d)?|now|today|get_current_\w+)\s*\(\s*\)|current_(date|time|timestamp)\b|select\b)",
    re.IGNORECASE,
)


def _expect(name: str, value: object, holds: bool, expected: str) -> None:
    if not holds:
        raise OptionError(f"{name} is {value!r}; expected {expected}.")


def is_number(value: Any) -> bool:
    """Whether a float can stand for it, and is finite."""
    try:
        return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:
        return False


def _is_count(value: Any, least: int = 1) -> bool:
    return is_number(value) and isinstance(value, numbers.Integral) and int(value) >= least


def _each(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, Mapping) else [value]


@dataclass
class DataOptions:
    """How rows become errors and binned features."""

    error: str | None = None
    label: str | None = None
    prediction: str | None = None
    loss: str | None = None
    positive: object = None
    threshold: float = 0.5
    filter: str | None = None
    id: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    bins: int | Mapping[str, int] = DEFAULT_BINS
    binning: str | Mapping[str, str] = "quantile"
    borders: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._normalize_names()
        self._check_error_source()
        for bins in _each(self.bins):
            _expect("bins", bins, _is_count(bins, 2) and bins <= MAX_BINS, f"a count from 2 to {MAX_BINS}")
        for binning in _each(self.binning):
            _expect("binning", binning, binning in BINNINGS, "'quantile' or 'width'")
        self.borders = self.borders or {}
        _expect("borders", self.borders, isinstance(self.borders, Mapping), "a mapping of column to borders")
        for borders in self.borders.values():
            holds = (
                hasattr(borders, "__len__") and not isinstance(borders, str) and 0 < len(borders) < MAX_BINS
            )
            _expect("borders", borders, holds, f"a list of 1 to {MAX_BINS - 1} values for each column")
        _expect("threshold", self.threshold, is_number(self.threshold), "a number")
        _expect("filter", self.filter, isinstance(self.filter, str | None), "a SQL condition")
        # The filter is evaluated again for each pass and each update, and must keep the same rows.
        if unsteady := _UNSTEADY.search(_QUOTED.sub("", self.filter or "")):
            raise OptionError(
                f"filter uses {unsteady[0]}, so the rows that it keeps could change; expected a "
                "condition on each row's own values. Write fixed values, or choose the rows with query."
            )

    def _normalize_names(self) -> None:
        for name in ("error", "label", "prediction", "id"):
            if (column := getattr(self, name)) is not None:
                _expect(name, type(column), isinstance(column, str | numbers.Integral), "a column's name")
                setattr(self, name, str(column))
        for name in ("features", "ignore", "categorical"):
            columns = getattr(self, name)
            if columns is None:
                setattr(self, name, None if name == "features" else [])
            else:
                single = isinstance(columns, str) or not isinstance(columns, Iterable)
                setattr(self, name, [str(column) for column in ([columns] if single else columns)])

    def _check_error_source(self) -> None:
        given = [name for name in ("error", "label", "prediction", "loss") if getattr(self, name) is not None]
        if given not in (["error"], ["label", "prediction"], ["label", "prediction", "loss"]):
            raise OptionError(
                f"Got {' and '.join(given) or 'no source of errors'}; expected either error (a column of "
                "per-row errors), or label and prediction with an optional loss."
            )
        if self.loss not in (None, *LOSSES):
            raise OptionError(
                f"loss is {self.loss!r}, which is not a known loss. {suggest(str(self.loss), LOSSES)}"
            )

    @property
    def roles(self) -> list[str]:
        """The columns that are not features unless they are listed."""
        return [name for name in (self.error, self.label, self.prediction, self.id) if name is not None]


@dataclass(frozen=True)
class SearchOptions:
    """What a search looks for. `max_level="auto"` is three levels, or fewer if they pass the limit."""

    k: int = 10
    alpha: float = 0.98
    min_support: int | float | None = None
    max_level: int | str | None = "auto"
    ranges: bool = True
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
            _expect(name, getattr(self, name), _is_count(getattr(self, name)), "a whole number of at least 1")
        _expect("alpha", self.alpha, is_number(self.alpha) and 0 < self.alpha <= 1, "above 0 and at most 1")
        support, level = self.min_support, self.max_level
        holds = support is None or _is_count(support) or (is_number(support) and 0 < support < 1)
        _expect("min_support", support, holds, "a whole number of rows, or a share between 0 and 1")
        _expect("max_level", level, level in (None, "auto") or _is_count(level), "at least 1, or None")
        for name in ("ranges", "distinct", "keep_ties"):
            _expect(name, getattr(self, name), isinstance(getattr(self, name), bool), "True or False")
        for name in ("min_gain", "min_z"):
            value = getattr(self, name)
            _expect(name, value, is_number(value) and value >= 0, "a number of at least 0")
        novelty = self.min_novelty
        _expect("min_novelty", novelty, is_number(novelty) and 0 <= novelty <= 1, "a share from 0 to 1")

    def support(self, rows: int) -> int:
        """The fewest rows that a slice needs."""
        if self.min_support is None:
            return max(-(-rows // 100), 8)
        if self.min_support >= 1:
            return int(self.min_support)
        # As a float, 0.07 * 100 would round up to 8.
        return max(math.ceil(Fraction(str(self.min_support)) * rows), 1)

    @property
    def depth(self) -> int | None:
        return DEFAULT_LEVEL if isinstance(self.max_level, str) else self.max_level


def checked_strategies(strategies: Iterable[str]) -> tuple[str, ...]:
    names = tuple(str(name).upper() for name in ([strategies] if isinstance(strategies, str) else strategies))
    _expect(
        "strategies",
        strategies,
        set(names) <= set(STRATEGIES),
        "some of 'P1', 'P2' and 'P3' (P4 is approximate)",
    )
    return names


def split_options(given: Mapping[str, Any], *kinds: type) -> list[Any]:
    """Deal keyword options out to the dataclasses that own them."""
    owned = [[option.name for option in fields(kind)] for kind in kinds]
    known = [name for names in owned for name in names]
    for name in given:
        if name not in known:
            raise OptionError(f"There is no option {name!r} here. {suggest(name, known)}")
    return [
        kind(**{name: given[name] for name in names if name in given})
        for kind, names in zip(kinds, owned, strict=True)
    ]
