"""A predicate in a person's words, and as SQL on the original column."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sqlslice.features.feature import MISSING, Feature
from sqlslice.features.predicates import Predicates

_SHOWN_DIGITS = 6


class Wording(NamedTuple):
    feature: str
    description: str
    where: str


class _Span(NamedTuple):
    """The values from `start` to `end`; None is open-ended."""

    start: Any
    end: Any
    end_included: bool


def word(predicates: Predicates, predicate: int) -> Wording:
    feature = predicates.features[predicates.feature[predicate]]
    low, high = int(predicates.low[predicate]), int(predicates.high[predicate])
    name, sql = feature.name, feature.column.sql
    # DuckDB sorts NaN above every number, while here it is missing.
    may_be_nan = feature.column.sql_type in ("FLOAT", "DOUBLE")
    not_nan = f" AND NOT isnan({sql})" if may_be_nan else ""
    if low == MISSING:
        where = f"({sql} IS NULL OR isnan({sql}))" if may_be_nan else f"{sql} IS NULL"
        return Wording(name, f"{name} is missing", where)
    span = _span(feature, low, high)
    if span.start is None and span.end is None:
        return Wording(name, f"{name} is present", f"{sql} IS NOT NULL{not_nan}")
    where = _where(sql, span, feature.column.literal) + (not_nan if span.end is None else "")
    return Wording(name, _description(feature, span), where)


def _span(feature: Feature, low: int, high: int) -> _Span:
    points = feature.points
    if high == feature.other:
        return _Span(None, None, False)
    if feature.kind == "range":
        return _Span(
            points[low - 2] if low > 1 else None, points[high - 1] if high < feature.bins else None, False
        )
    if low == high:
        return _Span(points[low - 1], points[low - 1], True)
    return _Span(
        points[low - 1] if low > 1 else None, points[high - 1] if high < feature.bins else None, True
    )


def _where(subject: str, span: _Span, write: Callable[[Any], str]) -> str:
    if span.start == span.end:
        return f"{subject} = {write(span.start)}"
    above = [] if span.start is None else [f"{subject} >= {write(span.start)}"]
    below = [] if span.end is None else [f"{subject} {'<=' if span.end_included else '<'} {write(span.end)}"]
    return " AND ".join(above + below)


def _description(feature: Feature, span: _Span) -> str:
    show = (
        _shortened(feature)
        if feature.kind == "range" and feature.column.family == "float"
        else feature.column.show
    )
    if span.start is not None and span.end is not None and span.start != span.end:
        if feature.column.family != "integer":
            return (
                f"{show(span.start)} <= {feature.name} {'<=' if span.end_included else '<'} {show(span.end)}"
            )
        span = _Span(span.start, span.end - (not span.end_included), True)
        if span.start != span.end:
            return f"{feature.name} in {span.start}..{span.end}"
    return _where(feature.name, span, show)


def _shortened(feature: Feature) -> Callable[[Any], str]:
    """Show long borders rounded, unless a neighbour is so near that the digits matter."""

    def show(border: float) -> str:
        rounded = float(f"{border:.{_SHOWN_DIGITS}g}")
        place = feature.points.index(border)
        neighbours = [other for other in feature.points[max(place - 1, 0) : place + 2] if other != border]
        clear = all(abs(other - border) > 100 * abs(rounded - border) for other in neighbours)
        exact = feature.column.show(border)
        return feature.column.show(rounded) if clear and len(exact) > 10 and not feature.given else exact

    return show
