"""Groups of options that several commands share."""

import csv
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from sqlslice.errors import OptionError


class Group(dict[str, Any]):
    """A subclass declares Typer options as annotations. An instance holds those that the user gave."""

    def translate(self, name: str, parse: Callable[[Any], object]) -> None:
        if name in self:
            self[name] = parse(self[name])


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer sees it: each parameter that is a Group is replaced by the group's options."""
    parameters = inspect.signature(command, eval_str=True).parameters.values()
    groups = {own.name: own.annotation for own in parameters if own.annotation in Group.__subclasses__()}
    flat = [own.replace(kind=own.KEYWORD_ONLY) for own in parameters if own.name not in groups] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for group in groups.values()
        for name, annotation in inspect.get_annotations(group).items()
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        gathered = {}
        for name, group in groups.items():
            options = {option: values.pop(option) for option in inspect.get_annotations(group)}
            gathered[name] = group({key: value for key, value in options.items() if value is not None})
        command(**values, **gathered)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def items(lists: Iterable[str]) -> list[str]:
    """The items of comma-separated lists. As in CSV, double quotes protect commas and outer spaces."""
    try:
        return [
            item
            for text in lists
            for row in csv.reader([text], skipinitialspace=True)
            for item in row
            if item
        ]
    except csv.Error:
        raise OptionError(
            f"Got the list {lists!r}; expected items separated by commas, on one line."
        ) from None


def for_all_or_each(option: str, lists: list[str], parse: Callable[[str], object]) -> object:
    """One value for all columns, or a mapping from items such as `age=5`."""
    pairs = [item.rpartition("=") for item in items(lists)]
    if len(pairs) == 1 and not pairs[0][1]:
        return parse(pairs[0][2])
    if not all(column for column, _, _ in pairs):
        raise OptionError(
            f"{option} is {','.join(lists)!r}; expected one value for all columns, or COLUMN=VALUE pairs."
        )
    return {column: parse(value) for column, _, value in pairs}


def borders_by_column(lists: list[str]) -> dict[str, list[str]]:
    """From `age=18,30,day=2024-06-01`: an item with `=` starts another column's borders."""
    borders: dict[str, list[str]] = {}
    current = None
    for column, _, border in (item.rpartition("=") for item in items(lists)):
        if not (current := column or current):
            raise OptionError(f"borders is {','.join(lists)!r}; expected a column first, as in age=18,30,65.")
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
