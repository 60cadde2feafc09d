"""What a database needs of the place where its rows are, be that DuckDB or Spark."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Generic, TypeVar

from sqlslice.backends.backend import Backend
from sqlslice.execution.session import Session
from sqlslice.readers import Extract
from sqlslice.storage.change import Change
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.engine import Engine
from sqlslice.storage.inputs import Opener
from sqlslice.storage.refresh import ChangeCounts, Delta, is_small
from sqlslice.storage.signed_rows import DELETED, INSERTED, SignedRows, sign_rows
from sqlslice.storage.window import trim_log
from sqlslice.tasks.setup import RowsWhere, all_of
from sqlslice.tasks.waiting import labelled, with_waiting_note

OwnEngine = TypeVar("OwnEngine", bound=Engine)


class Table(ABC, Generic[OwnEngine]):
    opener: Opener  # opens the kinds of data that this table takes
    logs: Sequence[str]  # the tables that make up the log of changes
    _session: Session

    @abstractmethod
    def scan(self, extract: Extract, key: Sequence[str], stack: ExitStack) -> RowsWhere:
        """Check the ids, and read the rows where they are for as long as the stack lasts."""

    @abstractmethod
    def materialize(self, extract: Extract, key: Sequence[str]) -> RowsWhere:
        """Check the ids, and keep a copy of the rows."""

    @abstractmethod
    def create_views(self, dataset: Dataset) -> None:
        """Make the materialized rows the schema's own, with an empty log of changes."""

    @abstractmethod
    def rows_where(self, dataset: Dataset, condition: str | None, count: int | None = None) -> Backend:
        """The stored rows that meet a condition. Nothing is read until they are aggregated."""

    def rows(self, dataset: Dataset, count: int | None = None) -> Backend:
        """The stored rows that count."""
        return self.rows_where(dataset, dataset.condition, count)

    def erase_deleted(self, dataset: Dataset) -> None:
        """Empty the log of changes, and drop whatever else holds deleted rows."""
        self._session.run("changes/clear_log", tables=self.logs)

    @contextmanager
    def changed(self, change: Change, dataset: Dataset, run_id: int, check_first: bool) -> Iterator[Delta]:
        """Apply and log a change. Its delta can be read inside the block.

        Ids are checked before anything is written. With `check_first`, so are the added rows' errors.
        """
        if not change.parts and change.is_plain:
            yield Delta(ChangeCounts())
            return
        with ExitStack() as stack:
            engine = self._engine(dataset, change, stack)
            signed = sign_rows(engine, change, dataset)
            counts, small = signed.counts, is_small(signed.counts, dataset.rows)
            added = self._added(signed, change, dataset)
            if check_first and added:
                dataset.check_errors(added, whole_table=not small and counts.rescored >= dataset.rows)
            if any(counts):
                self._apply(engine, signed, change, dataset, run_id)
            if signed.window:
                trim_log(self._session, self.logs, run_id, signed.window)
            if any(counts) and (has_label := labelled(dataset.options, dataset.types)):
                waiting = self.rows_where(dataset, all_of(dataset.options.filter, f"NOT ({has_label})"))
                dataset.notes = with_waiting_note(dataset.notes, len(waiting))
            yield (
                Delta(counts, added, signed.side(DELETED, dataset.condition))
                if small
                else Delta(counts, small=False)
            )

    def _added(self, signed: SignedRows, change: Change, dataset: Dataset) -> Backend | None:
        return signed.side(INSERTED, dataset.condition)

    @abstractmethod
    def _engine(self, dataset: Dataset, change: Change, stack: ExitStack) -> OwnEngine:
        """Its relations last as long as the stack."""

    @abstractmethod
    def _apply(
        self, engine: OwnEngine, signed: SignedRows, change: Change, dataset: Dataset, run_id: int
    ) -> None:
        """Write and log rows that have been checked."""
