"""Brings data into Spark with the stored types. Columns there are named c0 onwards, so any name is safe."""

import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from sqlslice.errors import DataError, require
from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier
from sqlslice.readers import Extract, ReadOptions, open_data
from sqlslice.spark import tasks
from sqlslice.spark.backend import run_job, scan_of
from sqlslice.spark.reading import with_integers
from sqlslice.spark.session import Frame, Spark, functions, translated
from sqlslice.storage.inputs import is_spark, projected

Schema = Any  # a Spark StructType

_UPLOADED_ROWS = 500_000
# Arrow or Parquet cannot carry these, or in the case of strings their collation, so they become plain text.
_AS_TEXT = ("NullType", "YearMonthIntervalType", "CalendarIntervalType", "VariantType", "StringType")


@dataclass(frozen=True, kw_only=True)
class SparkExtract(Extract):
    """The relation has the types and none of the rows. Those are in `frame`, as yet unconverted."""

    frame: Frame
    given: dict[str, str]  # the names and SQL types of the frame's columns


@contextmanager
def open_any(session: Session, data: Any, reading: ReadOptions, **wanted: Any) -> Iterator[Extract]:
    """Like `open_data`. An empty table stands in for a Spark DataFrame, so the same checks apply."""
    if not is_spark(data):
        with open_data(session, data, reading, **wanted) as extract:
            yield extract
        return
    with translated("read the DataFrame"):
        frame, names = _by_position(data), data.columns
        empty = _arrow_schema(frame.schema).empty_table().rename_columns(names)
    with open_data(session, empty, reading, **wanted) as extract, open_data(session, empty) as plain:
        given = dict(zip(extract.types, plain.types.values(), strict=True))
        yield SparkExtract(**vars(extract), frame=frame, given=given)


def column_of(types: Mapping[str, str], name: str) -> str:
    return f"c{list(types).index(name)}"


def first_frame(extract: SparkExtract) -> Frame:
    """The rows of a load, which changes no type but to widen errors and predictions."""
    frame = extract.frame
    widened = [
        column_of(extract.types, name) for name, kind in extract.given.items() if extract.types[name] != kind
    ]
    return (
        frame.withColumns({column: frame[column].cast("double") for column in widened}) if widened else frame
    )


def later_frames(
    spark: Spark, session: Session, extract: Extract, schema: Schema
) -> Generator[Frame, None, None]:
    """The rows of a change, in pieces that have this schema. The session is busy until this is closed."""
    if isinstance(extract, SparkExtract):
        yield _converted(extract, schema)
        return
    source, schema = {"columns": _exported(extract.types), "relation": extract.relation}, _plain(schema)
    with closing(session.batches("execution/select", _UPLOADED_ROWS, **source)) as batches:  # type: ignore[type-var]
        for batch in batches:
            yield spark.createDataFrame(
                _fitted(pa.Table.from_batches([batch]), _arrow_schema(schema)), schema
            )


def filtered(frame: Frame, types: Mapping[str, str], condition: str) -> Frame:
    """The rows that meet a condition in DuckDB's SQL. `types` are the user's names for the columns."""
    return frame.mapInArrow(partial(_filter, scan_of(types), condition, frame.columns), frame.schema)


def _filter(scan: tasks.Scan, condition: str, names: list[str], batches: tasks.Batches) -> tasks.Batches:
    session = tasks.worker_context().session
    for chunk in scan.chunks(batches):
        tables, terms = {"sqlslice_chunk": chunk}, {"relation": "sqlslice_chunk", "columns": [condition]}
        meets = session.arrow("execution/select_in_order", tables, **terms)
        yield from chunk.filter(meets.column(0)).rename_columns(names).to_batches()


def _by_position(data: Frame) -> Frame:
    if data.isStreaming:
        raise DataError(
            "The Spark DataFrame is a stream; expected a fixed set of rows. Pass each batch to update."
        )
    frame = with_integers(data.toDF(*(f"c{place}" for place in range(len(data.columns)))))
    as_text = [field.name for field in frame.schema if type(field.dataType).__name__ in _AS_TEXT]
    return frame.withColumns({name: frame[name].cast("string") for name in as_text}) if as_text else frame


def _plain(schema: Schema) -> Schema:
    """With structs for user-defined types such as ML vectors, whose fields Arrow would not let be NULL.

    Parquet stores the two alike.
    """
    fields = json.loads(schema.json(), object_hook=lambda kind: kind.get("sqlType", kind))
    return type(schema).fromJson(fields).toNullable()


def _arrow_schema(schema: Schema) -> pa.Schema:
    return require("pyspark.sql.pandas.types", "spark").to_arrow_schema(schema.toNullable(), timezone="UTC")


def _converted(extract: SparkExtract, schema: Schema) -> Frame:
    given = {name: kind for name, kind in extract.given.items() if name in extract.types}
    sources = {name: functions().col(column_of(extract.given, name)) for name in given}
    if all(extract.types[name] == kind for name, kind in given.items()):
        columns = (sources.get(name, functions().lit(None)) for name in extract.types)
        return extract.frame.select(
            [
                column.cast(field.dataType).alias(field.name)
                for column, field in zip(columns, schema, strict=True)
            ]
        )
    # Spark's casts round and cut, so the readers convert each chunk: first to find losses, then for good.
    frame, schema = extract.frame.select(list(sources.values())), _plain(schema)
    convert = partial(_convert, scan_of(given), extract.types, _arrow_schema(schema))
    run_job(frame, lambda batches: map(len, convert(batches)), max, parts=2)
    return frame.mapInArrow(convert, schema)


def _convert(
    scan: tasks.Scan, types: dict[str, str], schema: pa.Schema, batches: tasks.Batches
) -> tasks.Batches:
    session = tasks.worker_context().session
    for chunk in scan.chunks(batches):
        with open_data(session, chunk, types=types) as extract:
            relation = projected(session, extract, types).relation
            rows = session.arrow("execution/select", columns=_exported(types), relation=relation)
        yield from _fitted(rows, schema).to_batches()


def _exported(types: Mapping[str, str]) -> Sequence[str]:
    # Spark's intervals are microseconds, and Arrow cannot cast DuckDB's to those.
    return [
        f"epoch_us({identifier(name)})" if kind == "INTERVAL" else identifier(name)
        for name, kind in types.items()
    ]


def _fitted(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    return rows.rename_columns(schema.names).cast(schema)
