"""Runs a user's query so that any result can be printed."""

import re

import polars as pl

from sqlslice.database import Database
from sqlslice.errors import DatabaseError

# Of the other types, polars cannot hold some and cannot print others.
_PRINTABLE = re.compile(
    r"(BOOLEAN|VARCHAR|FLOAT|DOUBLE|U?(TINYINT|SMALLINT|INTEGER|BIGINT))(\[\d*\])*|DECIMAL\([\d, ]+\)|HUGEINT"
)


def printable_rows(database: Database, query: str) -> pl.DataFrame:
    """Numbers, booleans, text and lists of them stay as they are. DuckDB turns all else into text."""
    try:
        return database.sql(query, as_text=lambda kind: not _PRINTABLE.fullmatch(kind))
    except DatabaseError as error:
        if "read-only mode" in str(error):
            raise DatabaseError("The query would change the database. To allow that, add --write.") from error
        raise
