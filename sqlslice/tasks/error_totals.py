"""Checks that every row has a usable error, and totals them roughly."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.errors import DataError, option, option_name
from sqlslice.features.columns import Column, keys_of
from sqlslice.measures.losses import MAX_ERROR, Loss
from sqlslice.options import ERROR_SOURCES, DataOptions
from sqlslice.tasks.names import columns_of

# Weighted errors must leave room for their squares.
_MAX_WEIGHT = 1e30


class ErrorTotals(NamedTuple):
    rows: int
    total: float
    unusable: int


class _TotalErrors(ColumnAggregate[ErrorTotals]):
    def __init__(self, error: str) -> None:
        self.columns = [error]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> ErrorTotals:
        errors, _ = keys_of(chunk.column(0))
        if len(errors) and not 0 <= errors.min() <= errors.max() <= MAX_ERROR:
            errors = errors[(errors >= 0) & (errors <= MAX_ERROR)]
        return ErrorTotals(len(chunk), float(errors.sum()), len(chunk) - len(errors))

    def merge(self, first: ErrorTotals, second: ErrorTotals) -> ErrorTotals:
        return ErrorTotals._make(a + b for a, b in zip(first, second, strict=True))


class _FirstUnusable(ColumnAggregate[str | None]):
    def __init__(self, error: str, shown: list[Column]) -> None:
        self._shown = shown
        usable = f"coalesce({error} BETWEEN 0 AND {MAX_ERROR}, false)"
        self.columns = [usable, *(f"CAST({column.sql} AS VARCHAR)" for column in shown)]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> str | None:
        unusable = np.flatnonzero(keys_of(chunk.column(0))[0] == 0)
        if not len(unusable):
            return None
        values = [column[int(unusable[0])].as_py() for column in chunk.columns[1:]]
        facts = (
            f"{column.name!r} is {'NULL' if value is None else repr(value)}"
            for column, value in zip(self._shown, values, strict=True)
        )
        return f"row {first_row + unusable[0] + 1}, where {' and '.join(facts)}"

    def merge(self, first: str | None, second: str | None) -> str | None:
        return first or second


def total_errors(rows: Backend, loss: Loss, options: DataOptions, types: Mapping[str, str]) -> ErrorTotals:
    """The totals are of the model's own losses, without sign or weight."""

    def unsigned(sql: str) -> str:
        return f"abs({sql})" if loss.signed else sql

    totals = _total_own(rows, unsigned(loss.sql), options, types)
    others = {
        "baseline": (
            loss.baseline and unsigned(loss.baseline),
            "a value of the same kind as the model's own",
        ),
        "weight": (
            loss.weight and f"if({loss.weight} <= {_MAX_WEIGHT}, {loss.weight}, NULL)",
            "a finite number of at least 0",
        ),
    }
    for name, (sql, expected) in others.items():
        if sql and (unusable := rows.aggregate_columns(_TotalErrors(sql)).unusable):
            shown = [*columns_of(options, types, name), *columns_of(options, types, "id")]
            raise DataError(
                f"{unusable:,} of {totals.rows:,} rows have a missing or invalid {name}; the first is "
                f"{rows.aggregate_columns(_FirstUnusable(sql, shown))}. {option_name(name)} must be "
                f"{expected}: correct these rows, or leave them out with {option('filter')}."
            )
    return totals


def refuse_no_mass(rows: Backend, loss: Loss) -> None:
    """A ratio whose denominator is 0 for the whole table measures nothing."""
    if loss.weight and not rows.aggregate_columns(_TotalErrors(loss.weight)).total:
        raise DataError(f"{option_name('weight')} is 0 in every row; expected some weights above 0.")
    if loss.mass and not rows.aggregate_columns(_TotalErrors(loss.weighted(loss.mass))).total:
        cause = "every label is 0" if loss.name == "relative" else "no row is predicted positive"
        lower = "" if loss.name == "relative" else f", or a lower {option('threshold')}"
        raise DataError(
            f"The {loss.name} loss is undefined, since {cause}. Give another {option('loss')}{lower}."
        )


def _total_own(rows: Backend, error: str, options: DataOptions, types: Mapping[str, str]) -> ErrorTotals:
    totals = rows.aggregate_columns(_TotalErrors(error))
    if not totals.unusable:
        return totals
    shown = [column for name in (*ERROR_SOURCES, "id") for column in columns_of(options, types, name)]
    first = rows.aggregate_columns(_FirstUnusable(error, shown))
    expected = "Every error must be a finite number of at least 0"
    if options.correct is not None:
        expected = f"{option_name('correct')} must be a boolean or a number from 0 to 1"
    elif options.label is not None:
        expected = "Every row needs a label and a prediction of the kinds that the loss was chosen for"
    raise DataError(
        f"{totals.unusable:,} of {totals.rows:,} rows have an error that is NULL, negative, infinite or not "
        f"a number; the first is {first}. {expected}: correct these rows, or leave them out with "
        f"{option('filter')}."
    )
