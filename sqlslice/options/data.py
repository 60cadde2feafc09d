"""The options that turn rows into errors and features."""

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from typing import Any, Literal, TypedDict

from sqlslice.errors import OptionError, option, option_name
from sqlslice.options.checks import expect, is_count, is_number

_OWN_SOURCES = ("error", "correct", "label", "prediction")
ERROR_SOURCES = (*_OWN_SOURCES, "baseline", "weight")
BINNINGS = ("quantile", "width")
DEFAULT_BINS = 10
MAX_BINS = 250
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"|--.*")
_DURATION = re.compile(r"[1-9]\d{0,4} (minute|hour|day|week|month)s?|[1-9]\d? years?")
_UNSTEADY = re.compile(
    r"\b((random|\w*uuid(v\d)?|now|today|get_current_\w+)\s*\(\s*\)|current_(date|time|timestamp)\b|select\b)",
    re.IGNORECASE,
)


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _each(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, Mapping) else [] if value is None else [value]


def refuse_unsteady(name: str, sql: str) -> None:
    """A user's SQL is evaluated again for each pass and each update, and must give the same values."""
    if unsteady := _UNSTEADY.search(_QUOTED.sub("", sql)):
        raise OptionError(
            f"{option_name(name)} uses {unsteady[0]}, so its value for a row could change; expected SQL on "
            f"each row's own values. Write fixed values, or choose the rows with {option_name('query')}."
        )


def expect_duration(name: str, value: object) -> None:
    holds = isinstance(value, str) and bool(_DURATION.fullmatch(value))
    expect(name, value, holds, "a length of time, such as '28 days' or '12 hours'")


class Expression(TypedDict):
    """A nested field or a SQL expression that an option gives in place of a column."""

    sql: str
    sql_type: str
    reads: list[list[str]]  # each a column of the data, followed by any fields within it


@dataclass
class DataOptions:
    """How rows become errors and binned features."""

    error: str | None = None
    label: str | None = None
    prediction: str | Sequence[str] | None = None
    loss: str | None = None
    positive: object = None
    threshold: float | None = None
    filter: str | None = None
    id: str | Sequence[str] | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    bins: int | Mapping[str, int] | None = None
    binning: str | Mapping[str, str] | None = None
    borders: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    group: str | Literal[False] | None = None
    correct: str | None = None
    classes: Sequence[object] | None = None
    time: str | None = None
    window: str | None = None
    baseline: str | Sequence[str] | None = None
    weight: str | None = None
    # No option: `respell` fills it from the data, for each text above that is not a column's name.
    expressions: InitVar[Mapping[str, Expression] | None] = None

    def __post_init__(self, expressions: Mapping[str, Expression] | None) -> None:
        vars(self)["expressions"] = dict(expressions or {})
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
        expect("threshold", self.threshold, self.threshold is None or is_number(self.threshold), "a number")
        expect("filter", self.filter, isinstance(self.filter, str | None), "a SQL condition")
        refuse_unsteady("filter", self.filter or "")
        if self.window is not None:
            expect_duration("window", self.window)
            if self.time is None:
                raise OptionError(
                    f"{option_name('window')} needs {option('time')}, a date or timestamp column."
                )
        if self.classes is not None:
            listed = list(self.classes) if _is_list(self.classes) else []
            expect("classes", self.classes, len(listed) > 1, "a list of at least two classes")
            self.classes = listed

    def _normalize_names(self) -> None:
        for name in (*ERROR_SOURCES, "id", "group", "time"):
            given = getattr(self, name)
            if given is None or (name == "group" and given is False):
                continue
            columns = list(given) if name in ("prediction", "baseline", "id") and _is_list(given) else [given]
            holds = all(isinstance(each, str | numbers.Integral) and each is not True for each in columns)
            shown = given if isinstance(given, bool | list) else type(given)
            expect(name, shown, holds and bool(columns), "a column's name")
            setattr(self, name, list(map(str, columns)) if len(columns) > 1 else str(columns[0]))
        for name in ("features", "ignore", "categorical"):
            columns = getattr(self, name)
            if columns is None:
                setattr(self, name, None if name == "features" else [])
            else:
                setattr(self, name, [str(column) for column in (columns if _is_list(columns) else [columns])])

    def _check_error_source(self) -> None:
        given = [name for name in (*_OWN_SOURCES, "loss") if getattr(self, name) is not None]
        if given not in (["error"], ["correct"], ["label", "prediction"], ["label", "prediction", "loss"]):
            raise OptionError(
                f"Got {' and '.join(map(option, given)) or 'no source of errors'}; expected either "
                f"{option('error')} (per-row errors), {option('correct')} (per-row scores from 0 to 1), or "
                f"{option('label')} and {option('prediction')} with an optional {option('loss')}."
            )

    def texts(self, *names: str) -> list[str]:
        """The columns, fields and expressions that these options give."""
        given = (getattr(self, name) for name in names)
        return [text for each in given if each is not None for text in (each if _is_list(each) else [each])]

    def expression(self, text: str) -> Expression | None:
        """None for the name of a column."""
        return vars(self)["expressions"].get(text)

    def paths(self, *names: str) -> list[list[str]]:
        """What these options read: each a column of the data, followed by any fields within it."""
        found = {text: self.expression(text) for text in self.texts(*names)}
        return [path for text, each in found.items() for path in (each["reads"] if each else [[text]])]

    def sources(self, *names: str) -> list[str]:
        """The data's own columns that these options read."""
        return list(dict.fromkeys(path[0] for path in self.paths(*names)))

    @property
    def roles(self) -> list[str]:
        """The data's own columns that errors and ids read."""
        return self.sources(*ERROR_SOURCES, "id")

    @property
    def model_outputs(self) -> list[str]:
        """The data's own columns that a retrained model writes anew."""
        return self.sources("error", "correct", "prediction")
