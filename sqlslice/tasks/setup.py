"""Settles, from the options and the rows, what is measured on which rows and columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlslice import progress
from sqlslice.backends.backend import Backend
from sqlslice.errors import DataError, OptionError, option, option_name
from sqlslice.execution.session import Session, StatementError
from sqlslice.features.columns import Column
from sqlslice.measures.losses import Loss
from sqlslice.measures.task import Task
from sqlslice.options import DataOptions
from sqlslice.tasks.classes import all_predictions_differ, refuse_other_spelling
from sqlslice.tasks.columns import (
    at_least_one,
    check_bin_options,
    choose_columns,
    label_feature,
    named_for_bins,
)
from sqlslice.tasks.error_totals import ErrorTotals, refuse_no_mass, total_errors
from sqlslice.tasks.evidence import gather_evidence
from sqlslice.tasks.leakage import find_leakage
from sqlslice.tasks.loss import choose_loss, describe_loss
from sqlslice.tasks.names import columns_of
from sqlslice.tasks.waiting import labelled, with_waiting_note

_FEW_ERRORS = 10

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
    notes: list[str]


class Source(NamedTuple):
    """Rows, and how to read them. The options are respelled."""

    session: Session
    options: DataOptions
    types: Mapping[str, str]
    rows_where: RowsWhere
    notes: Sequence[str] = ()  # from reading
    earlier: Task | None = None  # as inferred when the rows were stored


def counting_rows(
    options: DataOptions, types: Mapping[str, str], rows_where: RowsWhere
) -> tuple[Backend, list[str]]:
    """Those that meet the filter and have a label, and a note on any that wait for one."""
    rows, has_label = _filtered(rows_where, options.filter), labelled(options, types)
    if not has_label:
        return rows, []
    ready = rows_where(all_of(options.filter, has_label))
    if not len(ready):
        raise DataError("No row has a label yet; expected some, to fit the loss and the bins to.")
    return ready, with_waiting_note([], len(rows) - len(ready))


def set_up(
    options: DataOptions, types: Mapping[str, str], rows_where: RowsWhere, earlier: Task | None = None
) -> Setup:
    """`options` are respelled. The first note says what is measured."""
    progress.report("Checking errors")
    notes: list[str] = []
    columns = choose_columns(options, types, notes.append)
    (rows, waiting), has_label = counting_rows(options, types, rows_where), labelled(options, types)
    counting = all_of(options.filter, has_label)
    loss = choose_loss(options, types, rows, earlier)
    notes = [describe_loss(options, loss), *notes, *waiting]
    binned = named_for_bins(options)
    if options.features is None:
        suspects = [column for column in columns if column.name not in binned]
        leaks = find_leakage(
            options,
            types,
            loss,
            suspects,
            rows,
            lambda condition: rows_where(all_of(counting, condition)),
        )
        label = label_feature(options, types, loss.task)
        # Whoever gives no other column means to slice on these.
        if others := [column for column in (*columns, label) if column and column.name not in leaks]:
            columns = others
            notes += _leakage_notes(leaks)
    check_bin_options(options, at_least_one(columns))
    if loss.task and loss.task.is_multiclass and options.label not in binned:
        numbered = [column.name for column in columns if column.name == options.label and column.is_ordered]
        options = replace(options, categorical=[*options.categorical, *numbered])
    if loss.condition:
        rows = rows_where(all_of(counting, loss.condition))
        notes.append(f"Only the {len(rows):,} rows that can have a {loss.name} error are searched.")
    if not len(rows):
        raise DataError(
            f"No row can have a {loss.name} error, given its label. Check {option('positive')}, or choose "
            f"another {option('loss')}."
        )
    errors = total_errors(rows, loss, options, types)
    refuse_no_mass(rows, loss)
    _refuse_if_all_wrong(options, types, loss, rows, errors)
    if has_label:
        loss = replace(loss, condition=all_of(has_label, loss.condition))
    return Setup(options, loss, columns, rows, notes)


def check_errors(
    options: DataOptions, types: Mapping[str, str], loss: Loss, rows: Backend, whole_table: bool
) -> ErrorTotals:
    """Refuse later rows that do not fit the loss: all rows of a table, or those that an update adds."""
    errors, task = total_errors(rows, loss, options, types), loss.task
    if whole_table:
        _refuse_if_all_wrong(options, types, loss, rows, errors)
    # Predictions in another coding would give many errors, so only then are they read again.
    if task and task.prediction_kind == "class" and errors.total >= max(errors.rows / 20, _FEW_ERRORS):
        [label], [prediction] = (columns_of(options, types, name) for name in ("label", "prediction"))
        evidence = gather_evidence(label, prediction, rows)
        if evidence.predictions.fractional and not evidence.labels.fractional:
            if len(task.classes) > 2 or not evidence.predictions.within_unit:
                raise DataError(
                    f"{prediction.name!r} holds {evidence.show('prediction')}; expected classes, as in the "
                    f"loaded data. Give classes, or load the data again with {option('threshold')}."
                )
        elif task.classes:
            refuse_other_spelling(evidence, label.name, prediction.name, task.classes)
    return errors


def _refuse_if_all_wrong(
    options: DataOptions, types: Mapping[str, str], loss: Loss, rows: Backend, errors: ErrorTotals
) -> None:
    if loss.compares_classes and errors.total == errors.rows > 0:
        [label], [prediction] = (columns_of(options, types, name) for name in ("label", "prediction"))
        raise all_predictions_differ(gather_evidence(label, prediction, rows), label.name, prediction.name)


def _leakage_notes(leaks: Mapping[str, str]) -> list[str]:
    notes = []
    for reason in dict.fromkeys(leaks.values()):
        names = [repr(name) for name in leaks if leaks[name] == reason]
        subject = f"column {names[0]} is" if len(names) == 1 else f"columns {', '.join(names)} are"
        notes.append(
            f"The {subject} left out as leakage: {reason}. {option('features')} brings a column back."
        )
    return notes


def _filtered(rows_where: RowsWhere, condition: str | None) -> Backend:
    try:
        rows = rows_where(all_of(condition))
        if len(rows):
            return rows
    except StatementError as error:
        if not condition:
            raise
        raise OptionError(
            f"{option_name('filter')} is {condition!r}; expected a SQL condition on the data's columns. "
            f"DuckDB says: {error.reason}"
        ) from error
    if condition:
        raise DataError(f"The data has no rows that meet {option('filter', condition)}. Loosen the filter.")
    raise DataError("The data has no rows; expected one row per prediction. Check the extract.")
