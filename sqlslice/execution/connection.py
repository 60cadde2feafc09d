"""Opens databases: a file, a user's connection, or a scratch space in memory."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import duckdb

from sqlslice.errors import DatabaseError, OptionError
from sqlslice.execution.session import Session, StatementError, translated
from sqlslice.execution.templates import identifier

MEMORY = ":memory:"

Location = str | os.PathLike[str] | duckdb.DuckDBPyConnection


def open_session(
    database: Location = MEMORY,
    schema: str = "sqlslice",
    read_only: bool = False,
    memory_limit: str | None = None,
    threads: int | None = None,
) -> Session:
    """A connection of sqlslice's own, so that its transactions and temporary tables touch nobody else's."""
    if not isinstance(schema, str) or not schema:
        raise OptionError(f"schema is {schema!r}; expected a name, such as 'sqlslice'.")
    if isinstance(database, duckdb.DuckDBPyConnection):
        session = Session(database, borrowed=True).sibling()
    elif not isinstance(database, str | os.PathLike):
        raise OptionError(f"database is a {type(database).__name__}; expected a path or a DuckDB connection.")
    elif os.fspath(database) == MEMORY:
        session = _in_memory()
    else:
        session = _on_file(Path(database).expanduser(), schema, read_only)
    try:
        _limit(session, memory_limit, threads)
        session.schema = f"{identifier(session.catalog())}.{identifier(schema)}"
    except BaseException:
        session.connection.close()
        raise
    return session


@contextmanager
def scratch_session(memory_limit: str | None = None, threads: int | None = None) -> Iterator[Session]:
    """A session for temporary tables, which go with it at the end of the block."""
    if memory_limit is None and threads is None:
        session = Session(_scratch_database(os.getpid()).cursor())
    else:
        session = open_session(MEMORY, memory_limit=memory_limit, threads=threads)
    with session.connection:
        yield session


@cache
def _scratch_database(process: int) -> duckdb.DuckDBPyConnection:
    """One per process, because starting DuckDB takes as long as a small search."""
    return _in_memory().connection


def _in_memory() -> Session:
    # DuckDB would spill into the working directory.
    spill = Path(tempfile.gettempdir(), f"sqlslice-{uuid.uuid4().hex}")
    return Session(duckdb.connect(config={"temp_directory": str(spill)}))


def _on_file(path: Path, schema: str, read_only: bool) -> Session:
    try:
        if not path.exists() and not read_only:
            # Only the old storage format opens in DuckDB 1.x clients, and a file keeps its format.
            with translated("create"):
                duckdb.connect(path, config={"storage_compatibility_version": "v1.0.0"}).close()
        # Given a data file's bare name, DuckDB would open an in-memory view of it and keep nothing.
        address = str(path) if path.suffix in (".duckdb", ".db") else f"duckdb:{path}"
        if path.name.split(".")[0].casefold() != schema.casefold():
            with translated("open"):
                return Session(duckdb.connect(address, read_only=read_only))
        # A catalog that is named like the schema would make `schema.table` ambiguous.
        session = _in_memory()
        session.run("execution/attach", path=address, catalog=f"{schema}_file", read_only=read_only)
        session.run("execution/use", catalog=f"{schema}_file")
        return session
    except StatementError as error:
        raise DatabaseError(_why_not_open(path, error.reason)) from error


def _why_not_open(path: Path, reason: str) -> str:
    if any(sign in reason for sign in ("set lock", "different configuration", "file handle conflict")):
        return f"{path} is locked: another program or connection has it open. Close that one and try again."
    if not path.exists():
        return f"{path} does not exist and cannot be created here. Check the path."
    if "not a valid DuckDB database" in reason:
        return f"{path} is not a DuckDB database. Expected a path such as audit.duckdb, not a data file."
    return f"{path} cannot be opened as a database: {reason}"


def _limit(session: Session, memory_limit: str | None, threads: int | None) -> None:
    for name, value, example in (("memory_limit", memory_limit, "'2GB'"), ("threads", threads, "4")):
        try:
            if value is not None:
                session.run("execution/settings", settings={name: value})
        except StatementError as error:
            raise OptionError(f"{name} is {value!r}; expected a value such as {example}.") from error
