"""Opens databases: a file, a user's connection, or a scratch space in memory."""

import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import duckdb

from sqlslice import progress
from sqlslice.errors import DatabaseError, OptionError, option_name
from sqlslice.execution.session import Session, StatementError, translated
from sqlslice.execution.templates import identifier

MEMORY = ":memory:"
# How long to wait for a file that another process holds, and how often to try it.
WAIT_SECONDS = 30.0
_RETRY_SECONDS = 0.05

Location = str | os.PathLike[str] | duckdb.DuckDBPyConnection
Opened = TypeVar("Opened")


def open_session(
    database: Location = MEMORY,
    schema: str = "sqlslice",
    read_only: bool = False,
    memory_limit: str | None = None,
    threads: int | None = None,
    wait: float = WAIT_SECONDS,
) -> Session:
    """A connection of sqlslice's own, so that its transactions and temporary tables touch nobody else's."""
    if not isinstance(schema, str) or not schema:
        raise OptionError(f"{option_name('schema')} is {schema!r}; expected a name, such as 'sqlslice'.")
    if not isinstance(wait, int | float) or not wait >= 0:
        raise OptionError(f"{option_name('wait')} is {wait!r}; expected a number of seconds, 0 or more.")
    if isinstance(database, duckdb.DuckDBPyConnection):
        session = Session(database, borrowed=True).sibling()
    elif not isinstance(database, str | os.PathLike):
        raise OptionError(f"database is a {type(database).__name__}; expected a path or a DuckDB connection.")
    elif os.fspath(database) == MEMORY:
        session = _in_memory()
    else:
        path = Path(database).expanduser()
        session = when_free(path, wait, lambda: _on_file(path, schema, read_only))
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
        session = shared_scratch()
    else:
        session = open_session(MEMORY, memory_limit=memory_limit, threads=threads)
    with session.connection:
        yield session


def shared_scratch() -> Session:
    """A new connection to the scratch database that has the default limits."""
    return Session(_scratch_database(os.getpid()).cursor())


@cache
def _scratch_database(process: int) -> duckdb.DuckDBPyConnection:
    """One per process, because starting DuckDB takes as long as a small search."""
    return _in_memory().connection


def _in_memory() -> Session:
    # DuckDB would spill into the working directory.
    spill = Path(tempfile.gettempdir(), f"sqlslice-{uuid.uuid4().hex}")
    return Session(duckdb.connect(config={"temp_directory": str(spill)}))


def when_free(path: Path, wait: float, open_file: Callable[[], Opened]) -> Opened:
    """Retry `open_file` for `wait` seconds while the file is locked: DuckDB cannot queue for a lock."""
    started = time.monotonic()
    while True:
        try:
            return open_file()
        except StatementError as error:
            if "set lock" not in error.reason or time.monotonic() - started >= wait:
                raise DatabaseError(_why_not_open(path, error.reason, wait)) from error
        progress.report(f"Waiting for another program to close {path.name}")
        time.sleep(_RETRY_SECONDS)


def _on_file(path: Path, schema: str, read_only: bool) -> Session:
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


def _why_not_open(path: Path, reason: str, wait: float) -> str:
    if "set lock" in reason:
        return (
            f"{path} is locked: another program still has it open after {wait:g} seconds. "
            f"Close that one and try again, or raise {option_name('wait')}."
        )
    if "different configuration" in reason or "file handle conflict" in reason:
        return f"{path} is locked: another connection of this program has it open. Close that one first."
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
            raise OptionError(
                f"{option_name(name)} is {value!r}; expected a value such as {example}."
            ) from error
