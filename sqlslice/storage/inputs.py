"""Opens the data of a load or a search."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from sqlslice.errors import DataError, OptionError
from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier
from sqlslice.features.columns import Column
from sqlslice.options import DataOptions
from sqlslice.readers import Extract, ReadOptions, open_data
from sqlslice.tasks.loss import check_loss_options
from sqlslice.tasks.names import likely_columns, respell

# Takes the arguments of `open_data`.
Opener = Callable[..., AbstractContextManager[Extract]]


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
    check_loss_options(options)
    with opener(session, data, reading, named=likely_columns(options)) as extract:
        found = respell(options, session, extract.relation, extract.types)
        # A later model may give fractions where this one gave whole numbers.
        outputs = [name for name in found.texts("error", "correct", "prediction") if name in extract.types]
        widened = {name: "DOUBLE" for name in outputs if Column(name, extract.types[name]).is_number}
        yield projected(session, extract, extract.types | widened), found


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
    relation = session.subquery("execution/select", columns=columns, relation=extract.relation)
    return replace(extract, relation=relation, types=dict(types))
