"""Runs a user's query so that any result can be printed."""

import re

import polars as pl

from sqlslice.errors import DatabaseError
from sqlslice.execution.session import Session, StatementError

# Of the other types, polars cannot hold some and cannot print others.
_PRINTABLE = re.compile(
    r"(BOOLEAN|VARCHAR|FLOAT|DOUBLE|U?(TINYINT|SMALLINT|INTEGER|BIGINT))(\[\d*\])*|DECIMAL\([\d, ]+\)|HUGEINT"
)


def printable_rows(session: Session, query: str) -> pl.DataFrame:
    """Numbers, booleans, text and lists of them stay as they are. DuckDB turns all else into text."""
    try:
        return session.frame("execution/verbatim", lambda kind: not _PRINTABLE.fullmatch(kind), query=query)
    except StatementError as error:
        if "read-only mode" in error.reason:
            raise DatabaseError("The query would change the database. To allow that, add --write.") from error
        raise DatabaseError(f"The query failed: {error.reason}") from error
