"""Opens what a user passes to load and update, and checks it against the stored columns."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.errors import DataError, OptionError
from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier
from sqlslice.features.columns import Column
from sqlslice.options import DataOptions
from sqlslice.readers import Extract, ReadOptions, open_data
from sqlslice.storage.dataset import Dataset
from sqlslice.tasks.names import find_column, respell

# Takes the arguments of `open_data`.
Opener = Callable[..., AbstractContextManager[Extract]]


@dataclass(frozen=True)
class Change:
    """Relations with the stored names and types. Deletes come first, then inserts, then new errors."""

    delete: Extract | None = None
    insert: Extract | None = None
    errors: Extract | None = None
    notes: list[str] = field(default_factory=list)


def is_spark(data: object) -> bool:
    # A library that is not loaded cannot have made the data.
    return (spark := sys.modules.get("pyspark.sql")) is not None and isinstance(data, spark.DataFrame)


def refuse_spark(data: object) -> None:
    """The readers would take a Spark DataFrame as an Arrow stream, and so bring its rows here."""
    if is_spark(data):
        raise DataError(
            "The data is a Spark DataFrame, which only find, load and updates of rows loaded from Spark "
            "take. Write it to Parquet and give that path, or, if it is small, pass its toArrow()."
        )


def open_local(
    session: Session, data: object, reading: ReadOptions, **wanted: Any
) -> AbstractContextManager[Extract]:
    refuse_spark(data)
    return open_data(session, data, reading, **wanted)


@contextmanager
def open_first(
    session: Session, data: object, reading: ReadOptions, options: DataOptions, opener: Opener = open_local
) -> Iterator[tuple[Extract, DataOptions]]:
    """The data to load, and the options in its spelling."""
    if data is None and not (reading.table or reading.query):
        raise OptionError("No data was given; expected a path, a frame, or a table or query of the database.")
    with opener(session, data, reading, named=options.roles) as extract:
        options = respell(options, extract.types)
        # A later model may give fractions where this one gave whole numbers.
        scores = [name for name in (options.error, options.prediction) if name is not None]
        widened = {name: "DOUBLE" for name in scores if Column(name, extract.types[name]).is_number}
        yield projected(session, extract, extract.types | widened), options


@contextmanager
def open_later(
    session: Session,
    dataset: Dataset,
    data: object,
    reading: ReadOptions,
    needed: Sequence[str],
    purpose: str,
    opener: Opener = open_local,
) -> Iterator[Extract]:
    """Data with the stored types that has at least the needed columns."""
    with opener(
        session, data, reading, named=needed, types=dataset.types, fallback=dataset.reading
    ) as extract:
        for name in needed:
            if name not in extract.types:
                find_column(name, extract.types, purpose)
        yield extract


@contextmanager
def open_change(
    session: Session,
    dataset: Dataset,
    reading: ReadOptions,
    insert: object,
    delete: object,
    errors: object,
    opener: Opener = open_local,
) -> Iterator[Change]:
    options, types, change = dataset.options, dataset.types, Change()
    if options.id is None and (delete is not None or errors is not None):
        raise OptionError(
            f"{'errors' if delete is None else 'delete'} needs ids, but the data was loaded without id. "
            "Load it again with id naming a unique column."
        )
    key = [] if options.id is None else [options.id]
    with ExitStack() as stack:

        def opened(data: object, needed: Sequence[str], purpose: str) -> Extract:
            return stack.enter_context(open_later(session, dataset, data, reading, needed, purpose, opener))

        if delete is not None:
            extract = opened(_as_data(delete, key[0]), key, "the ids to delete")
            change = replace(change, delete=projected(session, extract, {key[0]: types[key[0]]}))
        if insert is not None:
            extract = opened(
                insert, needed_columns(dataset), "which inserted rows need, as the loaded ones have it"
            )
            change = replace(change, insert=projected(session, extract, types))
            if extra := [name for name in extract.types if name not in types]:
                change.notes.append(
                    f"The loaded data has no column {', '.join(map(repr, extra))}, so it was not stored."
                )
        if errors is not None:
            needed = [*key, str(options.prediction if options.error is None else options.error)]
            extract = opened(errors, needed, "which new errors need")
            given = {name: types[name] for name in options.roles if name in extract.types}
            change = replace(change, errors=projected(session, extract, given))
        yield change


def needed_columns(dataset: Dataset) -> list[str]:
    """A column that nothing reads may be missing from later rows. Any may be read by a filter."""
    if dataset.options.filter:
        return list(dataset.types)
    return list(dict.fromkeys([*dataset.options.roles, *(feature.name for feature in dataset.features)]))


def projected(session: Session, extract: Extract, types: Mapping[str, str]) -> Extract:
    """These columns in this order, with NULL for those that the data lacks."""
    if list(extract.types.items()) == list(types.items()):
        return extract
    columns = [
        identifier(name)
        if extract.types.get(name) == kind
        else f"CAST({identifier(name) if name in extract.types else 'NULL'} AS {kind}) AS {identifier(name)}"
        for name, kind in types.items()
    ]
    relation = f"({session.render('execution/select', columns=columns, relation=extract.relation)})"
    return replace(extract, relation=relation, types=dict(types))


def _as_data(ids: Any, key: str) -> object:
    """A list of ids as a frame; any other data as it is."""
    if is_spark(ids):
        return ids
    if isinstance(ids, int | np.integer):
        ids = [ids]
    if isinstance(ids, list | tuple | set | frozenset | range):
        ids = [value.item() if isinstance(value, np.generic) else value for value in ids]
    elif not isinstance(ids, pl.Series | pa.Array | pa.ChunkedArray) and getattr(ids, "ndim", None) != 1:
        return ids
    try:
        return pl.Series(key, ids.tolist() if hasattr(ids, "ndim") else ids).alias(key).to_frame()
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"delete mixes kinds of values; expected ids like those in {key!r}.") from error
