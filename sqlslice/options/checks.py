"""Checks that all kinds of options share."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from sqlslice.errors import OptionError, option_name, suggest


def expect(name: str, value: object, holds: bool, expected: str) -> None:
    if not holds:
        raise OptionError(f"{option_name(name)} is {value!r}; expected {expected}.")


def is_number(value: Any) -> bool:
    """Whether a float can stand for it, and is finite."""
    try:
        return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
    except OverflowError:
        return False


def is_count(value: Any, least: int = 1) -> bool:
    return is_number(value) and isinstance(value, numbers.Integral) and int(value) >= least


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
