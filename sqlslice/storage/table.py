"""What a database needs of the place where its rows are, be that DuckDB or Spark."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from sqlslice.backends.backend import Backend
from sqlslice.errors import DataError
from sqlslice.readers import Extract
from sqlslice.storage.change import Change
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.inputs import Opener
from sqlslice.storage.refresh import ChangeCounts, Delta, is_small
from sqlslice.tasks.setup import RowsWhere

_ID_PROBLEMS = {
    "missing": "{rows:,} of the {what} have no {id!r}. Every row needs an id.",
    "repeated": "{rows:,} of the {what} have a duplicate {id!r}; the first is {first}. "
    "Ids must be unique: remove the copies.",
    "unknown": "{rows:,} of the {what} have an unknown {id!r}; the first is {first}. "
    "Give only ids of stored rows.",
    "taken": "{rows:,} of the {what} have a duplicate {id!r}, which a stored row has already; the first is "
    "{first}. To replace rows, delete and insert them in the same update.",
}
DELETED, INSERTED, RESCORED = "rows to delete", "rows to insert", "new errors"


def id_error(problem: str, rows: int, first: str | None, id: str, what: str) -> DataError:
    return DataError(_ID_PROBLEMS[problem].format(rows=rows, what=what, id=id, first=first))


class Edit(Protocol):
    """The steps of one update. Each checks its ids, logs what it does, and counts the changed rows."""

    def delete(self, extract: Extract) -> int: ...

    def insert(self, extract: Extract) -> int: ...

    def rescore(self, extract: Extract) -> int: ...

    def finish(self) -> None:
        """Tidy up after the last step."""

    def touched(self, added: int, removed: int) -> tuple[Backend | None, Backend | None]:
        """Of so many added and removed rows, those that count. A re-scored row is on both sides."""


class Table(ABC):
    opener: Opener  # opens the kinds of data that this table takes

    @abstractmethod
    def borrow(self, extract: Extract, id: str | None, stack: ExitStack) -> RowsWhere:
        """Check the ids, and read the rows where they are for as long as the stack lasts."""

    @abstractmethod
    def fill(self, extract: Extract, id: str | None) -> RowsWhere:
        """Check the ids, and keep a copy of the rows."""

    @abstractmethod
    def publish(self, dataset: Dataset) -> None:
        """Make the filled rows the schema's own, with an empty log of changes."""

    @abstractmethod
    def rows(self, dataset: Dataset, count: int | None = None) -> Backend:
        """The stored rows that count. Nothing is read until they are asked something."""

    @abstractmethod
    def edit(self, dataset: Dataset, run_id: int, stack: ExitStack) -> Edit: ...

    @contextmanager
    def changed(self, change: Change, dataset: Dataset, run_id: int) -> Iterator[Delta]:
        """Apply and log a change. Its delta can be read inside the block."""
        with ExitStack() as stack:
            edit = self.edit(dataset, run_id, stack)
            deleted = edit.delete(change.delete) if change.delete else 0
            inserted = edit.insert(change.insert) if change.insert else 0
            counts = ChangeCounts(inserted, deleted, edit.rescore(change.errors) if change.errors else 0)
            edit.finish()
            if is_small(counts, dataset.lattice.rows):
                yield Delta(counts, *edit.touched(inserted + counts.rescored, deleted + counts.rescored))
            else:
                yield Delta(counts, small=False)
