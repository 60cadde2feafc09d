"""The columns of a table, and the fields within its structs, by the names that users give them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import duckdb
from duckdb.sqltypes import DuckDBPyType

from sqlslice.execution.templates import identifier, literal
from sqlslice.features.columns import Column

# A column of the data, followed by any fields within it.
Path = tuple[str, ...]


def path_sql(path: Sequence[str]) -> str:
    # With a dot, DuckDB would prefer a table of that name to the column.
    return identifier(path[0]) + "".join(f"[{literal(name)}]" for name in path[1:])


def is_struct(sql_type: str) -> bool:
    return sql_type.startswith("STRUCT(") and sql_type.endswith(")")


def columns_and_fields(types: Mapping[str, str]) -> dict[Path, Column]:
    """Each column, followed by its fields at any depth. A field is named like `doc.region`."""
    found: dict[Path, Column] = {}
    taken = {name.casefold() for name in types}
    for source, sql_type in types.items():
        found[(source,)] = Column(source, sql_type)
        for fields, field_type in _fields(sql_type) if is_struct(sql_type) else ():
            path = (source, *fields)
            name = path_sql(path) if ".".join(path).casefold() in taken else ".".join(path)
            taken.add(name.casefold())
            found[path] = Column(name, field_type, path_sql(path), source)
    return found


def lies_in(path: Path, outer_paths: set[Path]) -> bool:
    return any(path[:length] in outer_paths for length in range(1, len(path) + 1))


@lru_cache(maxsize=64)
def _fields(struct_type: str) -> list[tuple[Path, str]]:
    # The default connection belongs to the user's program.
    with duckdb.connect(config={"threads": 1}) as connection:
        return list(_walk((), connection.sqltype(struct_type)))


def _walk(path: Path, struct: DuckDBPyType) -> Iterator[tuple[Path, str]]:
    for name, child in struct.children:
        if isinstance(child, DuckDBPyType):
            yield (*path, name), str(child)
            if child.id == "struct":
                yield from _walk((*path, name), child)
