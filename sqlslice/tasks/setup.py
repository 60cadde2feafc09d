"""Settles, from the options and the rows, what is measured on which rows and columns."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from sqlslice import progress
from sqlslice.backends.backend import Backend
from sqlslice.errors import DataError, OptionError
from sqlslice.execution.session import StatementError
from sqlslice.features.columns import Column
from sqlslice.options import DataOptions
from sqlslice.tasks.columns import choose_columns
from sqlslice.tasks.error_totals import ErrorTotals, total_errors
from sqlslice.tasks.leakage import find_leftovers
from sqlslice.tasks.loss import Loss, all_predictions_differ, choose_loss

# The rows of a table that meet a SQL condition.
RowsWhere = Callable[[str | None], Backend]


def all_of(*conditions: str | None) -> str | None:
    # The line break ends any comment in a user's condition.
    return " AND ".join(f"({condition}\n)" for condition in conditions if condition) or None


class Setup(NamedTuple):
    options: DataOptions
    loss: Loss
    columns: list[Column]  # to slice on
    rows: Backend  # those that count
    errors: ErrorTotals
    notes: list[str]
    leftovers: list[str]


def set_up(options: DataOptions, types: Mapping[str, str], rows_where: RowsWhere) -> Setup:
    progress.report("Checking errors")
    notes: list[str] = []
    columns = choose_columns(options, types, notes.append)
    rows = _filtered(rows_where, options.filter)
    loss = choose_loss(options, types, rows, notes.append)
    if loss.condition:
        rows = rows_where(all_of(options.filter, loss.condition))
        notes.append(f"Only the {len(rows):,} rows that can have a {loss.name} error are searched.")
    if not len(rows):
        raise DataError(
            f"No row can have a {loss.name} error, given its label. Check positive, or choose another loss."
        )
    errors, leftovers = check_errors(options, types, loss, rows, whole_table=True), []
    if options.prediction is not None:
        leftovers = find_leftovers(Column(options.prediction, types[options.prediction]), columns, rows)
    return Setup(options, loss, columns, rows, errors, notes, leftovers)


def check_errors(
    options: DataOptions, types: Mapping[str, str], loss: Loss, rows: Backend, whole_table: bool
) -> ErrorTotals:
    """Refuse rows without a usable error: all rows of a table, or those that an update adds."""
    errors = total_errors(rows, loss.sql, options)
    if whole_table and loss.compares_classes and errors.total == errors.rows > 0:
        raise all_predictions_differ(options, types, rows)
    return errors


def _filtered(rows_where: RowsWhere, condition: str | None) -> Backend:
    try:
        rows = rows_where(all_of(condition))
        if len(rows):
            return rows
    except StatementError as error:
        if not condition:
            raise
        raise OptionError(
            f"filter is {condition!r}; expected a SQL condition on the data's columns. DuckDB says: "
            f"{error.reason}"
        ) from error
    if condition:
        raise DataError(f"The data has no rows that meet the filter {condition!r}. Loosen the filter.")
    raise DataError("The data has no rows; expected one row per prediction. Check the extract.")
