"""Opens what a user passes to update, and checks it against the stored columns."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.errors import DataError, OptionError, option_name
from sqlslice.execution.session import Session
from sqlslice.readers import Extract, ReadOptions
from sqlslice.storage.conditions import checked_condition
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.ids import key_of
from sqlslice.storage.inputs import Opener, is_spark, projected
from sqlslice.tasks.names import find_column


@dataclass
class Change:
    """`parts` holds those of "delete", "insert", "upsert" and "errors" that were given, in stored types."""

    parts: dict[str, Extract] = field(default_factory=dict)
    scores: list[str] = field(default_factory=list)  # the columns that "errors" overwrites
    retained: list[str] = field(default_factory=list)  # the labels that "upsert" lacks, and leaves as stored
    delete_where: str | None = None
    ids_where: str | None = None  # the same condition, if it reads only the id
    expires: bool = False  # whether rows that have left the window go too
    notes: list[str] = field(default_factory=list)

    @property
    def is_plain(self) -> bool:
        """Whether the rows that are removed and added are just those that were given."""
        return set(self.parts) <= {"delete", "insert"} and not (self.delete_where or self.expires)


@contextmanager
def open_change(
    session: Session,
    dataset: Dataset,
    reading: ReadOptions,
    given: Mapping[str, object],
    delete_where: str | None,
    opener: Opener,
) -> Iterator[Change]:
    """`given` maps the names of parts to the user's data, or to None."""
    types, key, change = dataset.types, key_of(dataset.options), Change(expires=bool(dataset.options.window))
    given = {part: data for part, data in given.items() if data is not None}
    if not key and (keyed := [part for part in given if part != "insert"]):
        raise OptionError(
            f"{option_name(keyed[0])} needs ids, but the data was loaded without {option_name('id')}. "
            f"Load it again with {option_name('id')} naming a unique column."
        )
    if delete_where is not None:
        change.delete_where = checked_condition(session, "delete_where", delete_where, types)
        if key and "errors" in given:
            with suppress(OptionError):
                change.ids_where = checked_condition(
                    session, "delete_where", delete_where, {name: types[name] for name in key}
                )
    with ExitStack() as stack:
        for part, data in given.items():
            named = {"delete": key, "errors": dataset.options.roles}.get(part) or _needed_columns(dataset)
            source = _ids_as_data(data, key) if part == "delete" else data
            extract = stack.enter_context(
                opener(session, source, reading, named=named, types=types, fallback=dataset.reading)
            )
            columns = _columns_to_take(part, extract, dataset, change)
            change.parts[part] = projected(session, extract, {name: types[name] for name in columns})
        yield change


def _columns_to_take(part: str, extract: Extract, dataset: Dataset, change: Change) -> list[str]:
    """Refuses data that lacks a column, and notes those that are passed over."""
    key = key_of(dataset.options)
    if part == "delete":
        _require(key, extract, "the ids to delete")
        return key
    if extra := [name for name in extract.types if name not in dataset.types]:
        change.notes.append(
            f"The loaded data has no column {', '.join(map(repr, extra))}, so it was not stored."
        )
    if part != "errors":
        _require(_needed_columns(dataset), extract, "which inserted rows need, as the loaded ones have it")
        if part == "upsert":
            change.retained = [name for name in _awaited_columns(dataset) if name not in extract.types]
        return list(dataset.types)
    change.scores = [name for name in dataset.options.roles if name not in key and name in extract.types]
    # Labels may come alone, but a model's outputs belong together.
    outputs = dataset.options.model_outputs
    labels_only = change.scores and not set(change.scores) & set(outputs)
    _require(key if labels_only else [*key, *outputs], extract, "which new errors need")
    return [*key, *change.scores]


def _require(names: Sequence[str], extract: Extract, purpose: str) -> None:
    for name in names:
        if name not in extract.types:
            find_column(name, extract.types, purpose)


def _needed_columns(dataset: Dataset) -> list[str]:
    """A column that nothing reads may be missing from later rows. So may a label that can come later.

    Any column may be read by a filter.
    """
    options = dataset.options
    read = (
        dataset.types if options.filter else [*options.roles, *options.texts("time"), *dataset.feature_types]
    )
    return [name for name in dict.fromkeys(read) if name not in _awaited_columns(dataset)]


def _awaited_columns(dataset: Dataset) -> list[str]:
    options = dataset.options
    return [name for name in options.sources("label") if options.time and name not in options.model_outputs]


def _ids_as_data(ids: Any, key: list[str]) -> object:
    """A list of ids as a frame; any other data as it is. An id of several columns is a tuple."""
    if is_spark(ids):
        return ids
    if isinstance(ids, int | np.integer):
        ids = [ids]
    if isinstance(ids, list | tuple | set | frozenset | range):
        ids = [value.item() if isinstance(value, np.generic) else value for value in ids]
    elif not isinstance(ids, pl.Series | pa.Array | pa.ChunkedArray) and getattr(ids, "ndim", None) != 1:
        return ids
    try:
        ids = ids.tolist() if hasattr(ids, "ndim") else ids
        columns = [ids] if len(key) == 1 else list(zip(*ids, strict=True)) or [()] * len(key)
        return pl.DataFrame(
            [pl.Series(name, values).alias(name) for name, values in zip(key, columns, strict=True)]
        )
    except (TypeError, ValueError, OverflowError) as error:
        expected = (
            f"ids like those in {key[0]!r}" if len(key) == 1 else f"a tuple of {', '.join(key)} for each"
        )
        raise DataError(f"delete holds other kinds of values than ids; expected {expected}.") from error
