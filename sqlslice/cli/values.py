"""How lists, mappings and numbers are spelled on the command line."""

import csv
from collections.abc import Callable, Iterable, Sequence

from sqlslice.errors import OptionError


def items(lists: Iterable[str]) -> list[str]:
    """The items of comma-separated lists. As in CSV, double quotes protect commas and outer spaces."""
    try:
        rows = [row for text in lists for row in csv.reader([text], skipinitialspace=True)]
    except csv.Error:
        raise OptionError("Got a list with a line break; expected items separated by commas.") from None
    return [item for row in rows for item in row if item]


def for_all_or_each(option: str, lists: Sequence[str], parse: Callable[[str], object]) -> object:
    """One value for all columns, or a mapping from items such as `age=5`."""
    pairs = [item.rpartition("=") for item in items(lists)]
    if len(pairs) == 1 and not pairs[0][1]:
        return parse(pairs[0][2])
    if not all(column for column, _, _ in pairs):
        raise OptionError(
            f"--{option} is {','.join(lists)!r}; expected one value for all columns, or COLUMN=VALUE pairs."
        )
    return {column: parse(value) for column, _, value in pairs}


def borders_by_column(lists: Sequence[str]) -> dict[str, list[str]]:
    """From `age=18,30,day=2024-06-01`: an item with `=` starts another column's borders."""
    borders: dict[str, list[str]] = {}
    current = None
    for column, _, border in (item.rpartition("=") for item in items(lists)):
        if not (current := column or current):
            raise OptionError(
                f"--borders is {','.join(lists)!r}; expected a column first, as in age=18,30,65."
            )
        borders.setdefault(current, []).append(border)
    return borders


def as_number(text: str) -> object:
    """An int or a float. Other text is left for the library to refuse in its own words."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


def as_level(text: str) -> object:
    return None if text.lower() in ("none", "0") else as_number(text)
