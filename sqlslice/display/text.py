"""Figures and users' text, as a person reads them."""

import re

# Control characters, and the marks that reorder the text around them.
CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
ABSENT = "–"


def visible(text: object) -> str:
    """The text on one line, with anything that a terminal would obey spelled out."""
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def predicate_lines(description: str) -> list[str]:
    """A slice's description, broken before each AND that lies in no quoted value."""
    return re.findall(r" ?((?>(?<=[ (])'.*?'(?=$|[ ,)])|.)+?)(?= AND |$)", visible(description))


def count(value: int | None) -> str:
    return ABSENT if value is None else f"{value:,}"


def number(value: float | None) -> str:
    """Three digits, or all those before the point while they are few."""
    if value is None:
        return ABSENT
    if 99.95 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if value else "0"


def times(lift: float | None) -> str:
    if lift is None:
        return ABSENT
    return f"{lift:.2f}×" if lift < 10 else f"{number(lift)}×"


def share(value: float) -> str:
    return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"


def chance(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
