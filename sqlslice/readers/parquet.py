"""Reads Parquet files in place."""

from collections.abc import Sequence

from sqlslice.errors import DataError
from sqlslice.readers.conform import family, is_number
from sqlslice.readers.files import check_alike, partitions_of
from sqlslice.readers.source import File, RawRows, ReadRequest, check_names, exact_path, reading


def _read_schema(request: ReadRequest, file: File) -> dict[str, str]:
    """The names and SQL types as they are stored: reading the rows would rename duplicates."""
    with reading(file.name, "Check that it is a complete Parquet file."):
        fields = request.session.rows("readers/parquet_schema", path=exact_path(file.path))
    columns, nested = [], 0
    for name, kind, children in fields[1:]:
        if not nested and not request.is_unwanted_index(name):
            columns.append((name, kind))
        nested += children - bool(nested)
    check_names([name for name, _ in columns], file.name)
    return dict(columns)


def read_parquet(request: ReadRequest, name: str, files: Sequence[File]) -> RawRows:
    schemas = [_read_schema(request, file) for file in files]
    check_alike(files, schemas)
    seen: dict[str, tuple[File, str]] = {}
    for file, schema in zip(files, schemas, strict=True):
        for column, kind in schema.items():
            if kind == '"NULL"':
                continue
            other, first = seen.setdefault(column.casefold(), (file, kind))
            # DuckDB would turn numbers into text, if another file has text in their column.
            if first != kind and _sort(first) != _sort(kind):
                raise DataError(
                    f"The column {column!r} is {first} in {other} but {kind} in {file}. "
                    "Give it one type, or use a narrower glob."
                )
    paths, partitions = [exact_path(file.path) for file in files], partitions_of(files, schemas[0])
    scan = {"paths": paths, "files": files, "columns": schemas[0], "partitions": partitions}
    source = request.describe(name, request.session.subquery("readers/parquet", **scan))
    source.untyped = list(partitions)
    source.part_rows = lambda: request.session.rows("readers/parquet_group_rows", paths=paths)[0][0]
    return source


def _sort(kind: str) -> str:
    if is_number(kind):
        return "number"
    return "nested" if kind.endswith(("]", ")")) else "date" if kind.startswith("TIMESTAMP") else family(kind)
