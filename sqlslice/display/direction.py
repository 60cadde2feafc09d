"""Keeps right-to-left words from reordering the signs and numbers around them, as in `x >= 73`."""

import re

_LETTERS = "[\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_RIGHT_TO_LEFT = re.compile(f"({_LETTERS}(?:(?:{_LETTERS}|[ _0-9\u200c\u200d-])*{_LETTERS})?)")


def runs(text: str) -> list[tuple[str, bool]]:
    """The parts of the text, each with whether it reads from right to left."""
    return [(part, place % 2 == 1) for place, part in enumerate(_RIGHT_TO_LEFT.split(text)) if part]


def with_marks(text: str) -> str:
    """For places without markup, such as a chart's labels."""
    return _RIGHT_TO_LEFT.sub("\u200e\\1\u200e", text)
