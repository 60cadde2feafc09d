"""Makes each call all or nothing, also inside a longer transaction, although DuckDB has no savepoints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlslice.errors import DatabaseError
from sqlslice.execution.session import Session, translated

_CHANGES = {"INSERT", "UPDATE", "DELETE", "MERGE_INTO", "CREATE", "ALTER", "DROP"}


class Transactions:
    """The transactions of one session. Threads take turns, for a whole call or transaction."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._prepare: Callable[[], None] | None = None
        self.is_open = False

    @property
    def has_writes(self) -> bool:
        """Whether a rollback would lose work. If so, a call should check its input before it writes."""
        return self.is_open and self._session.writes > 0

    @contextmanager
    def call(self) -> Iterator[None]:
        """If the block fails inside an open transaction, nothing that it wrote can be committed."""
        with self._session.lock:
            writes = self._session.writes
            try:
                yield
            except BaseException:
                if self.is_open:
                    with suppress(DatabaseError):
                        self._undo(writes)
                raise

    @contextmanager
    def atomic(self, prepare: Callable[[], None] | None = None) -> Iterator[None]:
        """Join the open transaction, or run the block in a new one that starts with `prepare`."""
        with self.call():
            if self.is_open:
                yield
                return
            self._prepare = prepare
            try:
                self._begin()
                yield
                self._session.run("execution/commit")
            except BaseException:
                self._session.roll_back()
                raise
            finally:
                self.is_open = False

    @contextmanager
    def script(self, sql: str) -> Iterator[None]:
        """Surrounds a user's SQL. Several statements that only read and change tables are all or nothing."""
        with self._session.lock, translated("parse"):
            kinds = [statement.type.name for statement in self._session.connection.extract_statements(sql)]
        several = len(kinds) > 1
        with self.atomic() if several and set(kinds) <= {"SELECT", *_CHANGES} else self.call():
            if self.is_open and "TRANSACTION" in kinds:
                raise DatabaseError(
                    "The query begins or ends a transaction, inside a writing() block that is one already. "
                    "Leave that statement out."
                )
            writes = set(kinds) != {"SELECT"}
            # DuckDB itself undoes a single statement that fails.
            self._session.writes += writes and several
            yield
            self._session.writes += writes

    def _begin(self) -> None:
        with translated("begin"):
            self._session.connection.begin()
        if self._prepare:
            self._prepare()
        self.is_open, self._session.writes = True, 0

    def _undo(self, earlier_writes: int) -> None:
        """Undo a failed call's writes if the transaction has no others. Otherwise bar it from committing."""
        if self._session.writes == earlier_writes:
            with suppress(DatabaseError):
                self._session.run("execution/probe")
                return
        if earlier_writes:
            self._session.run("execution/abort")
        else:
            self._session.roll_back()
            self._begin()
