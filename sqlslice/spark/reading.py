"""Opens a path or a table as a Spark DataFrame, in the formats that carry their own types."""

import os
import re
from pathlib import Path

from sqlslice.errors import DataError, OptionError
from sqlslice.spark.session import Frame, attach, translated

_UNTYPED = re.compile(r"\.(csv|tsv|txt|json|jsonl|ndjson|xlsx?|duckdb|db)(\.\w+)?/?$", re.IGNORECASE)
_FORMATS = "Spark reads Parquet (a file, folder or glob), ORC (a path that ends in .orc) and tables."


def read(address: str | None, path: str | os.PathLike[str] | None = None, table: str | None = None) -> Frame:
    """Parquet or ORC files, or a table of the catalog, in the session that `attach(address)` gives."""
    if (path is None) == (table is None):
        raise OptionError("Spark reads either a path or a table; give exactly one of them.")
    location = None if path is None else _checked(os.fspath(path))
    reader = attach(address).read
    with translated(f"read {table or path}", _FORMATS):
        if location is None:
            frame = reader.table(table)
        else:
            kind = "orc" if location.lower().rstrip("/").endswith(".orc") else "parquet"
            frame = reader.load(location, kind, mergeSchema=True)
        frame.schema  # noqa: B018  Spark Connect looks at the data only now.
    return frame


def is_uri(location: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]+:/", location))


def as_uri(location: str) -> str:
    """Spark would look for a bare path on the cluster's default file system."""
    return location if is_uri(location) else f"file:{Path(location).expanduser().absolute().as_posix()}"


def unglobbed(location: str) -> str:
    """Spark reads every path as a pattern."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", location)


def _checked(path: str) -> str:
    if _UNTYPED.search(path):
        raise DataError(
            f"{path} is not read through Spark, which could misread its values without a word. {_FORMATS} "
            "Read it without Spark, or convert it to Parquet."
        )
    local = Path(os.path.expanduser(path))  # noqa: PTH111  Path's own raises for an unknown user.
    if (local / "_delta_log").exists():
        raise DataError(
            f"{path} is a Delta table, whose files also hold deleted rows. Give its name with table instead."
        )
    return unglobbed(as_uri(path)) if local.exists() else path
