"""Matches the columns that options name with those that the data has."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from sqlslice.errors import DataError, OptionError, suggest
from sqlslice.options import DataOptions

_SINGLE = ("error", "label", "prediction", "id")
_LISTS = ("features", "ignore", "categorical")
_MAPPINGS = ("bins", "binning", "borders")


def find_column(name: object, columns: Iterable[str], purpose: str) -> str:
    """The data's own spelling of a column."""
    spellings = {column.casefold(): column for column in columns}
    if str(name).casefold() not in spellings:
        raise DataError(
            f"The data has no column {name!r} ({purpose}). {suggest(str(name), spellings.values())}"
        )
    return str(name) if str(name) in columns else spellings[str(name).casefold()]


def respell(options: DataOptions, columns: Iterable[str]) -> DataOptions:
    def find(option: str, name: object) -> str:
        return find_column(name, columns, f"named by {option}")

    given: dict[str, Any] = vars(options)
    changes: dict[str, Any] = {
        option: find(option, given[option]) for option in _SINGLE if given[option] is not None
    }
    for option in _LISTS:
        if given[option] is not None:
            changes[option] = [find(option, name) for name in given[option]]
    for option in _MAPPINGS:
        if isinstance(given[option], Mapping):
            changes[option] = {find(option, name): value for name, value in given[option].items()}
    respelled = dataclasses.replace(options, **changes)
    if len(set(respelled.roles)) < len(respelled.roles):
        raise OptionError(
            f"One column is named twice in {respelled.roles}; expected a column of its own for each of "
            "error, label, prediction and id."
        )
    return respelled
