"""The bins along which a page shows the error, and their short labels."""

import re
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlslice.features.feature import MISSING, Feature
from sqlslice.features.predicates import OPEN, Predicate
from sqlslice.features.wording import Wording, word

# A feature with more bins than this is shown in about ten.
_MOST_BINS = 32


def axis(feature: Feature, condition: str = "", most_values: int | None = None) -> Feature:
    """The feature in few bins, with a border wherever the SQL condition has one."""
    if feature.kind == "category":
        return replace(feature, points=feature.points[:most_values])
    if feature.kind == "value" and feature.bins <= _MOST_BINS:
        return feature
    usual = feature.borders or feature.points[:: len(feature.points) // 10 + 1][1:]
    own = _borders(feature, condition)
    points = sorted({*usual, *own, *(point for border in own for point in _beside(feature, usual, border))})
    return replace(feature, kind="range", points=points, borders=points, use="any") if points else feature


def _borders(feature: Feature, condition: str) -> list[Any]:
    """One that is missed does no harm: rows inside and outside a slice are counted apart in any bin."""
    column, found = feature.column, []
    comparison = rf"{re.escape(column.sql)}\)? *([<>]?=|<>?|>) *(?:[A-Z_]+ )?(?:'([^']+)'|([-+\d.e]+))"
    for sign, quoted, bare in re.findall(comparison, condition):
        with suppress(ValueError):
            key = column.parse(quoted or bare)
            found += [key] if sign in (">=", "<") else [key, type(key)(column.successor(key))]
    return found


def wording(feature: Feature, code: int) -> Wording:
    return word(feature, Predicate(0, ((code, OPEN if code == feature.other else code),)))


def _beside(feature: Feature, usual: list[Any], border: Any) -> list[Any]:
    """Points that make a narrow bin on each side of a border, to show whether it lies right."""
    place, fine = bisect_left(feature.points, border), feature.points
    step = len(fine) // (4 * len(usual) + 4)
    return [fine[near] for near in (place - step, place + step) if step > 1 and 0 <= near < len(fine)]


def label(feature: Feature, code: int) -> str:
    """A bin's description without the feature's name."""
    if code in (MISSING, feature.other):
        return "missing" if code == MISSING else "other values"
    if feature.column.family == "text":
        return feature.value_of(code) or "''"
    description, name = wording(feature, code).description, re.escape(feature.name)
    return re.sub(rf"^{name} (= |in )?", "", re.sub(rf" <=? {name} <=? ", " to ", description))
