"""A predicate in a person's words, and as SQL on the original column."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from sqlslice.features.derived import WEEKDAYS, calendar_part, is_in_utc
from sqlslice.features.feature import MISSING, Feature
from sqlslice.features.predicates import OPEN, Predicate, Run

_SHOWN_DIGITS = 6
_PLAIN_WORD = re.compile(r"[\w.&/+-]+")


class Wording(NamedTuple):
    feature: str
    description: str
    where: str


class _Span(NamedTuple):
    """The values from `start` to `end`; None is open-ended."""

    start: Any
    end: Any
    end_included: bool
    start_included: bool = True


def word_table(features: Sequence[Feature], predicates: Sequence[Predicate]) -> pl.DataFrame:
    words = [word(features[predicate.feature], predicate) for predicate in predicates]
    return pl.DataFrame(words, dict.fromkeys(Wording._fields, pl.String), orient="row")


def word(feature: Feature, predicate: Predicate) -> Wording:
    name, sql, runs = feature.name, feature.column.sql, predicate.runs
    # DuckDB sorts NaN above every number, while here it is missing. `try` hides the statistics of a
    # Parquet file from the optimizer: they often leave NaN out, and would settle the test wrongly.
    is_nan = f"isnan(try({sql}))" if feature.column.sql_type in ("FLOAT", "DOUBLE") else None
    missing = f"{sql} IS NULL OR {is_nan}" if is_nan else f"{sql} IS NULL"
    if runs == ((MISSING, MISSING),):
        return Wording(name, f"{name} is missing", f"({missing})" if is_nan else missing)
    present = runs if runs[0][0] != MISSING else predicate.intersection(Predicate(0, ((1, OPEN),))).runs
    description, where = _present_values(feature, present)
    description += " UTC" * is_in_utc(feature)
    if runs[0][0] == MISSING:
        return Wording(name, f"({description} or missing)", f"({where} OR {missing})")
    return Wording(name, description, f"{where} AND NOT {is_nan}" if is_nan else where)


def _present_values(feature: Feature, runs: Sequence[Run]) -> tuple[str, str]:
    (low, _), (_, high) = runs[0], runs[-1]
    is_open = high == OPEN if feature.kind == "category" else low == 1 and high >= feature.bins
    if len(runs) == 1 and is_open and low == 1 and (feature.kind != "value" or high == OPEN):
        return f"{feature.name} is present", f"{feature.column.sql} IS NOT NULL"
    if len(runs) == 1 and feature.kind != "category" and calendar_part(feature) != "weekday":
        span = _span(feature, low, min(high, feature.bins))
        return _describe(feature, span), _compare(feature.column.sql, span, feature.column.literal)
    is_open = high == OPEN
    listed = Predicate(0, tuple(runs)).complement().runs if is_open else runs
    codes = [code for low, high in listed for code in range(max(low, 1), high + 1)]
    return _list(feature, sorted(map(feature.value_of, codes)), negated=is_open)


def _list(feature: Feature, values: list[Any], negated: bool) -> tuple[str, str]:
    column = feature.column
    shown = [
        WEEKDAYS[value - 1] if calendar_part(feature) == "weekday" else column.show(value) for value in values
    ]
    if len(values) == 1:
        sign = "<>" if negated else "="
        return f"{column.name} {sign} {shown[0]}", f"{column.sql} {sign} {column.literal(values[0])}"
    if column.family == "text" and all(map(_PLAIN_WORD.fullmatch, values)):
        shown = values
    keyword = "not in" if negated else "in"
    return (
        f"{column.name} {keyword} ({', '.join(shown)})",
        f"{column.sql} {keyword.upper()} ({', '.join(map(column.literal, values))})",
    )


def _span(feature: Feature, low: int, high: int) -> _Span:
    points = feature.points
    if low == high and (feature.kind == "value" or (feature.use != "fixed" and feature.single_valued[low])):
        return _Span(feature.value_of(low), feature.value_of(low), True)
    if feature.kind == "value":
        closed = calendar_part(feature) is not None
        return _Span(
            points[low - 1] if low > 1 or closed else None,
            points[high - 1] if high < feature.bins or closed else None,
            True,
        )
    span = _Span(
        points[low - 2] if low > 1 else None, points[high - 1] if high < feature.bins else None, False
    )
    if feature.column.family != "float" or feature.use == "fixed":
        return span
    # The float just after a value is no border that a person would write.
    if span.end is not None and feature.single_valued[high]:
        span = span._replace(end=feature.value_of(high), end_included=True)
    if span.start is not None and feature.single_valued[low - 1]:
        span = span._replace(start=feature.value_of(low - 1), start_included=False)
    return span


def _compare(subject: str, span: _Span, write: Callable[[Any], str]) -> str:
    if span.start == span.end:
        return f"{subject} = {write(span.start)}"
    above = [] if span.start is None else [f"{subject} >{'=' * span.start_included} {write(span.start)}"]
    below = [] if span.end is None else [f"{subject} <{'=' * span.end_included} {write(span.end)}"]
    return " AND ".join(above + below)


def _describe(feature: Feature, span: _Span) -> str:
    is_float_range = feature.kind == "range" and feature.column.family == "float"
    show = _shortened(feature) if is_float_range else feature.column.show
    if span.start is not None and span.end is not None and span.start != span.end:
        if feature.column.family != "integer":
            signs = ["<" + "=" * included for included in (span.start_included, span.end_included)]
            return f"{show(span.start)} {signs[0]} {feature.name} {signs[1]} {show(span.end)}"
        span = _Span(span.start, span.end - (not span.end_included), True)
        if span.start != span.end:
            return f"{feature.name} in {span.start}..{span.end}"
    return _compare(feature.name, span, show)


def _shortened(feature: Feature) -> Callable[[Any], str]:
    """Show long borders rounded, unless a neighbour is so near that the digits matter."""

    def show(border: float) -> str:
        exact = feature.column.show(border)
        if len(exact) <= 10 or feature.given:
            return exact
        points = feature.borders if border in feature.borders else feature.points
        rounded, place = float(f"{border:.{_SHOWN_DIGITS}g}"), points.index(border)
        neighbours = [other for other in points[max(place - 1, 0) : place + 2] if other != border]
        clear = all(abs(other - border) > 100 * abs(rounded - border) for other in neighbours)
        return feature.column.show(rounded) if clear else exact

    return show
