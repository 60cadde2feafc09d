"""A database file that is attached, and so locked, only while there is work."""

from pathlib import Path
from typing import Any

from sqlslice.database import Database, connect
from sqlslice.errors import DatabaseError
from sqlslice.execution.connection import open_session
from sqlslice.execution.session import StatementError

_CATALOG = "sqlslice_dashboard_file"


class AttachedFile:
    """The file is attached to a database in memory and detached again.

    So `db` outlives each lock, and with it the binned rows and sums that make the next search quick. It
    notices by itself when someone else has stored newer ones.
    """

    def __init__(self, path: Path, schema: str = "sqlslice", **limits: Any) -> None:
        self.path = path
        connect(path, schema).close()  # makes a new file in the portable format, or says why it is unfit
        self._host = open_session(**limits)
        self._held = False
        self._stamp: tuple[int, int] | None = None
        try:
            self.attach()
            self._inside = self._host.sibling()
            self._inside.run("execution/use", catalog=_CATALOG)
            self.db = Database(self._inside.connection, schema)
        except BaseException:
            self._host.connection.close()
            raise

    @property
    def changed(self) -> bool:
        """Whether someone else has written to the file since it was detached."""
        return not self._held and self._stamp != self._file_stamp()

    def attach(self) -> None:
        if self._held:
            return
        if not self.path.exists():
            raise DatabaseError(f"{self.path} is gone. Put it back, or start the dashboard again.")
        try:
            self._host.run("execution/attach", path=f"duckdb:{self.path}", catalog=_CATALOG, read_only=False)
        except StatementError as error:
            if not any(sign in error.reason for sign in ("set lock", "file handle conflict")):
                raise
            raise DatabaseError(
                f"Another program has {self.path.name} open, so nothing was done. "
                "Close it there, and try again."
            ) from error
        self._held = True

    def detach(self) -> None:
        if self._held:
            self._host.run("dashboard/detach", catalog=_CATALOG)
            self._stamp, self._held = self._file_stamp(), False

    def close(self) -> None:
        self.db.close()
        self._host.connection.close()

    def _file_stamp(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size
