"""Opens what a user passes to update, and checks it against the stored columns."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.errors import DataError, OptionError
from sqlslice.execution.session import Session
from sqlslice.readers import Extract, ReadOptions
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.inputs import Opener, is_spark, open_local, projected
from sqlslice.tasks.names import find_column


@dataclass(frozen=True)
class Change:
    """Relations with the stored names and types. Deletes come first, then inserts, then new errors."""

    delete: Extract | None = None
    insert: Extract | None = None
    errors: Extract | None = None
    notes: list[str] = field(default_factory=list)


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
