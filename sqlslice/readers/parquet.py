"""Reads Parquet files in place."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from sqlslice.errors import DataError
from sqlslice.readers.plain_text import exact_path
from sqlslice.readers.source import Request, Source, check_names, reading


def read_schema(path: Path) -> pa.Schema:
    """The columns as they are stored: DuckDB would rename duplicates."""
    import pyarrow.parquet as pq

    with reading(str(path), "Check that it is a complete Parquet file."), pa.OSFile(str(path)) as file:
        schema = pq.ParquetFile(file).schema_arrow
    check_names(schema.names, str(path))
    return schema


def read_parquet(
    request: Request,
    name: str,
    paths: Sequence[Path],
    schemas: Sequence[pa.Schema],
    partitions: Mapping[str, Sequence[str | None]],
) -> Source:
    _check_types(paths, schemas)
    select = request.session.render(
        "readers/parquet", paths=[exact_path(path) for path in paths], partitions=partitions
    )
    source = request.describe(name, f"(\n{select}\n)")
    source.untyped = list(partitions)
    return source


def _check_types(paths: Sequence[Path], schemas: Sequence[pa.Schema]) -> None:
    """DuckDB would turn numbers into text, if another file has text in their column."""
    seen: dict[str, tuple[Path, pa.DataType]] = {}
    for path, schema in zip(paths, schemas, strict=True):
        for field in schema:
            if pa.types.is_null(field.type):
                continue
            other, kind = seen.setdefault(field.name.casefold(), (path, field.type))
            if kind != field.type and _sort(kind) != _sort(field.type):
                raise DataError(
                    f"The column {field.name!r} is {kind} in {other} but {field.type} in {path}. "
                    "Give it one type, or use a narrower glob."
                )


def _sort(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return _sort(kind.value_type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if pa.types.is_nested(kind):
        return "nested"
    return "time" if pa.types.is_temporal(kind) else "boolean" if pa.types.is_boolean(kind) else "text"
