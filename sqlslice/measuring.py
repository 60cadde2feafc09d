"""The usual figures for groups that the user names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from sqlslice.backends.backend import Backend
from sqlslice.compare.figures import usual_figures
from sqlslice.errors import OptionError, option, option_name
from sqlslice.execution.session import Session, StatementError
from sqlslice.features.feature import Feature
from sqlslice.measures.losses import Loss
from sqlslice.options import DataOptions, split_options
from sqlslice.options.checks import expect
from sqlslice.options.data import refuse_unsteady
from sqlslice.profiling.fit import add_categories, fit_features
from sqlslice.readers import ReadOptions
from sqlslice.searching import scanned
from sqlslice.storage.conditions import checked_condition
from sqlslice.storage.dataset import Dataset
from sqlslice.tasks.fields import columns_and_fields
from sqlslice.tasks.loss import choose_loss, describe_loss
from sqlslice.tasks.names import find_column
from sqlslice.tasks.setup import Source, all_of, check_errors, counting_rows
from sqlslice.tasks.waiting import labelled

Texts = str | Sequence[str] | None
# In a column with more values, those with less than one part in so many of the rows are one group.
_MOST_VALUES = 10_000


class Measured(NamedTuple):
    groups: pl.DataFrame
    loss: Loss
    notes: list[str]  # what is measured, and what was inferred or left out


def measure(
    data: object,
    *,
    by: Texts = None,
    where: Texts = None,
    memory_limit: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> pl.DataFrame:
    """The usual figures, with 95% intervals, for each SQL condition and each combination of `by` values.

    `data` and the other options are those of `find`.

    >>> import sqlslice, sqlslice.demo
    >>> columns = {"label": "arr_delay", "prediction": "predicted_delay"}
    >>> sqlslice.measure(sqlslice.demo.flights(), by="origin", **columns)["description"].to_list()
    ["origin = 'EWR'", "origin = 'JFK'", "origin = 'LGA'"]
    """
    return measure_data(data, by, where, memory_limit, threads, **options).groups


def measure_data(
    data: object,
    by: Texts,
    where: Texts,
    memory_limit: str | None = None,
    threads: int | None = None,
    **options: Any,
) -> Measured:
    reading, data_options = split_options(options, ReadOptions, DataOptions)
    with scanned(data, reading, data_options, memory_limit, threads) as source:
        return measure_source(source, by, where)


def measure_source(source: Source, by: Texts, where: Texts) -> Measured:
    session, options, types, rows_where, notes, earlier = source
    conditions, names = _listed("where", where, "a SQL condition"), _listed("by", by, "a column's name")
    for condition in conditions:
        refuse_unsteady("where", condition)
        checked_condition(session, "where", condition, types)
    rows, waiting = counting_rows(options, types, rows_where)
    loss = choose_loss(options, types, rows, earlier)
    counting = all_of(options.filter, labelled(options, types), loss.condition)
    check_errors(options, types, loss, rows_where(counting) if loss.condition else rows, whole_table=True)
    features = _binned(source, names, rows)
    try:
        groups = usual_figures(rows, loss, conditions or ["true"], features).groups
    except StatementError as error:
        if not conditions:
            raise
        raise OptionError(
            f"{option_name('where')} is {where!r}; expected SQL conditions that each row meets or fails. "
            f"DuckDB says: {error.reason}"
        ) from error
    return Measured(groups, loss, [describe_loss(options, loss), *notes, *waiting])


def rows_with_errors(session: Session, dataset: Dataset, condition: str) -> pl.DataFrame:
    """Stored rows, worst first. Their errors are `error`, or `sqlslice_error` if that name is in use."""
    error, taken = dataset.loss.error, [name for name in dataset.types if name.casefold() == "error"]
    is_there = taken == [dataset.options.error] and not dataset.loss.baseline
    name = None if is_there else "sqlslice_error" if taken else "error"
    return session.frame("compare/slice_rows", condition=condition, error=error, name=name)


def _listed(name: str, given: Texts, each: str) -> list[str]:
    texts = [] if given is None else list(given) if isinstance(given, list | tuple | pl.Series) else [given]
    holds = all(isinstance(text, str) and text.strip() for text in texts)
    expect(name, given, holds, f"{each}, or a list of them")
    return list(map(str, texts))


def _binned(source: Source, names: list[str], rows: Backend) -> list[Feature]:
    known = {column.name: column for column in columns_and_fields(source.types).values()}
    found = dict.fromkeys(find_column(name, known, f"named by {option('by')}") for name in names)
    if not (columns := [known[name] for name in found]):
        return []
    for column in (column for column in columns if not column.family):
        raise OptionError(
            f"{option_name('by')} names {column.name!r}, of type {column.sql_type}; expected text, numbers, "
            "booleans or dates."
        )
    features = fit_features(columns, replace(source.options, group=False), source.types, rows, learning=False)
    if many := [feature for feature in features if feature.kind == "category" and feature.rare_bound]:
        add_categories(many, rows, max(len(rows) // _MOST_VALUES, 1))
    return features
