"""Chooses the columns to slice on."""

from collections.abc import Callable, Mapping

from sqlslice.errors import DataError, OptionError
from sqlslice.features.columns import Column
from sqlslice.options import DataOptions


def choose_columns(
    options: DataOptions, types: Mapping[str, str], note: Callable[[str], None]
) -> list[Column]:
    listed = set(types) - set(options.roles) if options.features is None else set(options.features)
    columns = [
        Column(name, kind) for name, kind in types.items() if name in listed and name not in options.ignore
    ]
    for column in columns:
        if column.family is None:
            note(
                f"The column {column.name!r} is left out: values of type {column.sql_type} cannot be sliced."
            )
    if both := sorted(set(options.categorical) & set(options.borders)):
        raise OptionError(f"Both categorical and borders name {both[0]!r}; expected only one of them to.")
    for name in options.borders:
        if not Column(name, types[name]).is_ordered:
            raise OptionError(
                f"borders names {name!r}, of type {types[name]}; expected a number or date column."
            )
    return at_least_one([column for column in columns if column.family is not None])


def at_least_one(columns: list[Column]) -> list[Column]:
    if not columns:
        raise DataError(
            "No column is left to slice on. Expected at least one of text, numbers, booleans or dates "
            "that is not the error, label, prediction or id, is not ignored and does not just number the "
            "rows."
        )
    return columns
