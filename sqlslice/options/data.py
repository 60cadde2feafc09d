"""The options that turn rows into errors and features."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlslice.errors import OptionError, suggest
from sqlslice.options.checks import expect, is_count, is_number

LOSSES = ("zero-one", "log", "squared", "absolute", "false-positive", "false-negative")
BINNINGS = ("quantile", "width")
DEFAULT_BINS = 10
MAX_BINS = 250
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"|--.*")
_UNSTEADY = re.compile(
    r"\b((random|\w*uuid(v\d)?|now|today|get_current_\w+)\s*\(\s*\)|current_(date|time|timestamp)\b|select\b)",
    re.IGNORECASE,
)


def _each(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, Mapping) else [] if value is None else [value]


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
    bins: int | Mapping[str, int] | None = None
    binning: str | Mapping[str, str] | None = None
    borders: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    group: str | Literal[False] | None = None

    def __post_init__(self) -> None:
        self._normalize_names()
        self._check_error_source()
        for bins in _each(self.bins):
            expect("bins", bins, is_count(bins, 2) and bins <= MAX_BINS, f"a count from 2 to {MAX_BINS}")
        for binning in _each(self.binning):
            expect("binning", binning, binning in BINNINGS, "'quantile' or 'width'")
        self.borders = self.borders or {}
        expect("borders", self.borders, isinstance(self.borders, Mapping), "a mapping of column to borders")
        for borders in self.borders.values():
            holds = (
                hasattr(borders, "__len__") and not isinstance(borders, str) and 0 < len(borders) < MAX_BINS
            )
            expect("borders", borders, holds, f"a list of 1 to {MAX_BINS - 1} values for each column")
        expect("threshold", self.threshold, is_number(self.threshold), "a number")
        expect("filter", self.filter, isinstance(self.filter, str | None), "a SQL condition")
        # The filter is evaluated again for each pass and each update, and must keep the same rows.
        if unsteady := _UNSTEADY.search(_QUOTED.sub("", self.filter or "")):
            raise OptionError(
                f"filter uses {unsteady[0]}, so the rows that it keeps could change; expected a "
                "condition on each row's own values. Write fixed values, or choose the rows with query."
            )

    def _normalize_names(self) -> None:
        for name in ("error", "label", "prediction", "id"):
            if (column := getattr(self, name)) is not None:
                expect(name, type(column), isinstance(column, str | numbers.Integral), "a column's name")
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
