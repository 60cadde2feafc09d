"""The search controls: how each option is shown, and how what a person types is read."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from sqlslice.errors import OptionError
from sqlslice.options import SearchOptions

UNLIMITED = "unlimited"
# A comma before three digits may separate thousands, unless only 0 precedes it.
_NUMBER = re.compile(
    r"(\d{1,9}|\d{0,9}\.\d{1,20}|0,\d{1,20}|\d{1,9},\d{1,2}|\d(\.\d+)?e-\d\d?) ?(%?)", re.ASCII
)


def _number(text: str) -> object:
    """Text that is no number stays text, which every option refuses."""
    if not (found := _NUMBER.fullmatch(text)):
        return text
    value = Decimal(found[1].replace(",", "."))
    return float(value / 100) if found[3] else int(value) if value == int(value) else float(value)


def _depth(text: str) -> object:
    return None if text.lower() in (UNLIMITED, "none", "0") else _number(text.lower())


class Control(NamedTuple):
    label: str
    about: str
    expected: str
    read: Callable[[str], object] = _number


CONTROLS = {
    "alpha": Control("Alpha", "Near 1, small slices win", "a number above 0 and at most 1"),
    "k": Control("k", "The most slices to list", "a whole number from 1 to 999999999"),
    "max_level": Control(
        "Depth", "The most conditions in a slice", f"a whole number, auto or {UNLIMITED}", _depth
    ),
    "min_support": Control(
        "Support", "The fewest rows, or a share", "a number of rows such as 200, or a share such as 5%"
    ),
    "min_z": Control("Evidence", "The least z of each condition", "a number of at least 0"),
}
_OPTION_NAMES = {
    spelling: control.label
    for name, control in CONTROLS.items()
    for spelling in (f"--{name.replace('_', '-')}", *[name] * ("_" in name))
}


def shown(name: str, options: Mapping[str, Any]) -> str:
    """The text that `read_controls` turns into this option."""
    value = options.get(name, "")
    return str(value) if value is not None else UNLIMITED if name == "max_level" else ""


def read_controls(typed: Mapping[str, str | None]) -> dict[str, Any]:
    """The options that the controls set. An empty one sets none."""
    options: dict[str, Any] = {}
    for name, control in CONTROLS.items():
        if text := str(typed.get(name) or "").strip():
            options[name] = control.read(text)
            try:
                SearchOptions(**options)
            except OptionError:
                raise OptionError(f"{control.label} is {text!r}; expected {control.expected}.") from None
    return options


def with_labels(message: str) -> str:
    """A note or message, with options named as the controls are labelled."""
    return re.sub(rf"(?<![\w'-])({'|'.join(_OPTION_NAMES)})\b", lambda name: _OPTION_NAMES[name[0]], message)
