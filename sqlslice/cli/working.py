"""What surrounds a command's work: the database, the progress bar and the log of statements."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import sqlslice
from sqlslice import progress
from sqlslice.cli.options import Connection
from sqlslice.display.text import visible, visible_lines
from sqlslice.errors import DatabaseError

# Work that ends sooner shows no progress bar.
_PATIENCE_SECONDS = 1.0


@contextmanager
def opened(path: str, connection: Connection, write: bool = False) -> Iterator["sqlslice.Database"]:
    """An existing database."""
    if not os.path.exists(os.path.expanduser(path)):  # noqa: PTH110, PTH111 (these never raise)
        raise DatabaseError(
            f"{path} does not exist. Check the path, or make a database with `sqlslice find DATA --db FILE`."
        )
    with watched(connection), sqlslice.connect(path, read_only=not write, **connection) as db:
        yield db


@contextmanager
def created(path: str, connection: Connection) -> Iterator["sqlslice.Database"]:
    """A database in one transaction. If that fails, a file that was made for it is removed."""
    if not path or "://" in path:
        raise DatabaseError(f"db is {path!r}; expected the path of a local file, such as audit.duckdb.")
    path = os.path.expanduser(path)  # noqa: PTH111
    is_new, is_open = not os.path.lexists(path), False
    try:
        with watched(connection), sqlslice.connect(path, **connection) as db:
            is_open = True
            with db.writing():
                yield db
            is_new = False
    except BaseException as error:
        # A new file that would not open may be one that another program has just made.
        if is_new and (is_open or not isinstance(error, DatabaseError)):
            for leftover in (path, f"{path}.wal"):
                Path(leftover).unlink(missing_ok=True)
        raise


@contextmanager
def watched(connection: Connection) -> Iterator[None]:
    """Show on standard error what the block is doing."""
    with statements_shown(connection), progress_shown(connection):
        yield


@contextmanager
def progress_shown(connection: Connection) -> Iterator[None]:
    """The block must print nothing, or its lines would run into the bar."""
    with ExitStack() as stack:
        if sys.stderr.isatty() and not connection.shows_sql:
            stack.enter_context(progress.watch(stack.enter_context(_Bar()).update))
        yield


@contextmanager
def statements_shown(connection: Connection) -> Iterator[None]:
    if not connection.shows_sql:
        yield
        return
    log, handler = logging.getLogger("sqlslice.sql"), _Statements(sys.stderr)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


class _Statements(logging.StreamHandler):
    def format(self, record: logging.LogRecord) -> str:
        return visible_lines(record.getMessage().strip()) + "\n;"

    def handleError(self, record: logging.LogRecord) -> None:
        """A closed pipe is no reason to stop the work, or to print a traceback."""


class _Bar:
    """Appears once the work has proved long, and leaves nothing behind."""

    def __init__(self) -> None:
        self._state: tuple[str, float | None] = ("Working", None)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)

    def update(self, step: str, done: float | None) -> None:
        self._state = step, done

    def __enter__(self) -> "_Bar":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _draw(self) -> None:
        if self._done.wait(_PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True)
        with Live(
            console=console, transient=True, auto_refresh=False, redirect_stdout=False, redirect_stderr=False
        ) as live:
            while not self._done.wait(0.1):
                live.update(self._line(), refresh=True)

    def _line(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        (step, done), line = self._state, Table.grid(padding=(0, 1))
        bar = ProgressBar(total=None if done is None else 1, completed=done or 0, width=24)
        line.add_row(bar, Text(visible(step) + ("" if done is None else f" {done:.0%}")))
        return line
