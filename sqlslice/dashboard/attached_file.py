"""A database file that is attached, and so locked, only while there is work."""

from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sqlslice.database import Database
from sqlslice.errors import DatabaseError
from sqlslice.execution.connection import WAIT_SECONDS, open_session, when_free

_CATALOG = "sqlslice_dashboard_file"


class AttachedFile:
    """The file is attached to a database in memory and detached again. Without a path, all is in memory.

    So `reader` and `writer` outlive each lock, and with them the binned rows and sums that make the next
    search quick. They notice by themselves when someone else has stored newer ones.
    """

    def __init__(
        self, path: Path | None, schema: str = "sqlslice", wait: float = WAIT_SECONDS, **limits: Any
    ) -> None:
        self.path, self.schema, self._wait = path, schema, wait
        if path and not path.exists():
            open_session(path, schema).connection.close()  # makes the file in the portable format
        self._host = open_session(wait=wait, **limits)
        self._resources = ExitStack()
        self._resources.enter_context(self._host.connection)
        self._databases: list[Database] = []
        self._writable: bool | None = None  # None while the file is detached
        self._stamp: tuple[int, int] | None = None
        self._changed = False

    @cached_property
    def reader(self) -> Database:
        """Its searches store nothing."""
        return self._open(read_only=True)

    @cached_property
    def writer(self) -> Database:
        """For use while the file is attached for writing."""
        return self._open(read_only=False)

    def poll_changed(self) -> bool:
        """Whether someone else has written to the file since this was last asked."""
        if self._writable is None:
            self._compare_stamp()
        changed, self._changed = self._changed, False
        return changed

    def attach(self, write: bool) -> None:
        if self.path is None or self._writable in (True, write):
            return
        self.detach()
        if not self.path.exists():
            raise DatabaseError(f"{self.path} is gone. Put it back, or start the dashboard again.")
        terms = {"path": f"duckdb:{self.path}", "catalog": _CATALOG, "read_only": not write}
        when_free(self.path, self._wait, partial(self._host.run, "execution/attach", None, **terms))
        self._writable = write
        self._compare_stamp()

    def detach(self) -> None:
        if self._writable is not None:
            self._host.run("dashboard/detach", catalog=_CATALOG)
            self._stamp, self._writable = self._file_stamp() if self._writable else self._stamp, None

    def interrupt(self) -> None:
        """End the running statement, from any thread."""
        for db in self._databases:
            db.session.connection.interrupt()

    def close(self) -> None:
        self._resources.close()

    def _open(self, read_only: bool) -> Database:
        inside = self._host.sibling()
        self._resources.enter_context(inside.connection)
        if self.path:
            inside.run("execution/use", catalog=_CATALOG)
        db = self._resources.enter_context(Database(inside.connection, self.schema, read_only))
        self._databases.append(db)
        return db

    def _compare_stamp(self) -> None:
        stamp = self._file_stamp()
        self._changed, self._stamp = self._changed or stamp != self._stamp, stamp

    def _file_stamp(self) -> tuple[int, int] | None:
        try:
            status = self.path and self.path.stat()
        except OSError:
            return None
        return (status.st_mtime_ns, status.st_size) if status else None
