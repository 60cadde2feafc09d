"""Reads Parquet files in place."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from sqlslice.errors import DataError
from sqlslice.readers.conform import is_number
from sqlslice.readers.source import Request, Source, check_names, exact_path, reading

Schema = dict[str, str]  # names and SQL types


def read_schema(request: Request, path: Path) -> Schema:
    """The columns as they are stored: reading the rows would rename duplicates."""
    with reading(str(path), "Check that it is a complete Parquet file."):
        (_, _, width), *fields = request.session.rows("readers/parquet_schema", path=exact_path(path))
    columns = _children(iter(fields), width)
    check_names([name for name, _ in columns], str(path))
    return dict(columns)


def _children(fields: Iterator[tuple[str, str, int]], count: int) -> list[tuple[str, str]]:
    """Take so many fields, and pass over those nested in them."""
    children = []
    for _ in range(count):
        name, kind, width = next(fields)
        _children(fields, width)
        children.append((name, kind))
    return children


def read_parquet(
    request: Request,
    name: str,
    paths: Sequence[Path],
    schemas: Sequence[Schema],
    partitions: Mapping[str, Sequence[str | None]],
) -> Source:
    _check_types(paths, schemas)
    exact = list(map(exact_path, paths))
    source = request.describe(name, request.subquery("readers/parquet", paths=exact, partitions=partitions))
    source.untyped = list(partitions)
    source.part_rows = lambda: request.session.rows("readers/parquet_group_rows", paths=exact)[0][0]
    return source


def _check_types(paths: Sequence[Path], schemas: Sequence[Schema]) -> None:
    """DuckDB would turn numbers into text, if another file has text in their column."""
    seen: dict[str, tuple[Path, str]] = {}
    for path, schema in zip(paths, schemas, strict=True):
        for name, kind in schema.items():
            if kind == '"NULL"':
                continue
            other, first = seen.setdefault(name.casefold(), (path, kind))
            if first != kind and _sort(first) != _sort(kind):
                raise DataError(
                    f"The column {name!r} is {first} in {other} but {kind} in {path}. "
                    "Give it one type, or use a narrower glob."
                )


def _sort(kind: str) -> str:
    if is_number(kind):
        return "number"
    if kind.endswith(("]", ")")):
        return "nested"
    return "time" if kind.startswith(("DATE", "TIME")) else "boolean" if kind == "BOOLEAN" else "text"
