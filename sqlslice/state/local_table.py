"""Rows kept in the database: the table `loaded`, the view `data` of those that count, and the log `deltas`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlslice.engines.bench import Bench
from sqlslice.engines.local import LocalRows
from sqlslice.engines.rows import Rows
from sqlslice.errors import DataError
from sqlslice.readers import Extract
from sqlslice.state.dataset import Dataset
from sqlslice.state.inputs import Change
from sqlslice.state.refresh import Delta, Tally, is_small
from sqlslice.store.session import Session
from sqlslice.store.templates import identifier

# DuckDB skips whole groups of this many rows by their least and greatest id.
_ROW_GROUP = 122_880
_ID_PROBLEMS = {
    "missing": "{rows:,} of the {what} have no {id!r}. Every row needs an id.",
    "repeated": "{rows:,} of the {what} have a duplicate {id!r}; the first is {first}. Ids must be unique: remove the copies.",
    "unknown": "{rows:,} of the {what} have an unknown {id!r}; the first is {first}. Give only ids of stored rows.",
    "taken": "{rows:,} of the {what} have a duplicate {id!r}, which a stored row has already; the first is {first}. "
    "To replace rows, delete and insert them in the same update.",
}


def check_ids(
    session: Session, relation: str, id: str, what: str, table: str | None = None, expected: bool = False
) -> int:
    """Count rows whose ids are unique, and `expected` in the table or else new to it."""
    for problem, rows, first in session.rows(
        "changes/check_ids", relation=relation, id=id, table=table, expected=expected
    ):
        if problem:
            raise DataError(_ID_PROBLEMS[problem].format(rows=rows, what=what, id=id, first=first))
        return rows
    return 0


class LocalTable:
    def __init__(
        self, session: Session, bench: Bench, types: dict[str, str], relation: str | None = None
    ) -> None:
        self._session, self._bench, self._types = session, bench, types
        self._table = relation or f"{session.schema}.loaded"

    def fill(self, extract: Extract, id: str | None) -> None:
        session = self._session
        session.run("changes/store_rows", table=self._table, relation=extract.relation, order_by=None)
        if id is not None:
            [(ascending, rows)] = session.rows("changes/ids_ascend", relation=self._table, id=id)
            if not ascending and check_ids(session, self._table, id, "rows") and rows > _ROW_GROUP:
                session.run("changes/store_rows", table=self._table, relation=self._table, order_by=id)

    def publish(self, dataset: Dataset) -> None:
        self._session.run(
            "state/create_row_views", condition=dataset.condition, types=self._types, id=dataset.options.id
        )

    def rows(self, condition: str | None, count: int | None = None) -> Rows:
        return LocalRows(self._session, self._bench, self._table, self._types, condition, count)

    @contextmanager
    def changed(self, change: Change, dataset: Dataset, run_id: int) -> Iterator[Delta]:
        """Apply and log a change. Its delta can be read inside the block."""
        with ExitStack() as stack:
            edit = _Edit(self._session, stack, self._table, dataset, run_id)
            deleted = edit.delete(change.delete) if change.delete else 0
            inserted = edit.insert(change.insert) if change.insert else 0
            tally = Tally(inserted, deleted, edit.rescore(change.errors) if change.errors else 0)
            if not is_small(tally, dataset.lattice.rows):
                yield Delta(tally, small=False)
                return
            if tally.rescored:
                edit.fetch_rescored()
            added, removed = (
                self._union(relations, dataset, count + tally.rescored)
                for relations, count in ((edit.added, inserted), (edit.removed, deleted))
            )
            yield Delta(tally, added, removed)

    def _union(self, relations: list[str], dataset: Dataset, count: int) -> Rows | None:
        if not count:
            return None
        relation = f"({self._session.render('changes/union', relations=relations)})"
        return LocalRows(
            self._session,
            self._bench,
            relation,
            self._types,
            dataset.condition,
            None if dataset.condition else count,
        )


class _Edit:
    """The steps of one update. They leave the rows that they touch in temporary tables."""

    def __init__(self, session: Session, stack: ExitStack, table: str, dataset: Dataset, run_id: int) -> None:
        self._session, self._stack, self._table, self._id = session, stack, table, dataset.options.id
        error = (
            f"CASE WHEN {dataset.condition} THEN {dataset.loss.sql} END"
            if dataset.condition
            else dataset.loss.sql
        )
        self._terms: dict[str, object] = {
            "table": table,
            "id": self._id,
            "run_id": run_id,
            "types": dataset.types,
            "counted_error": error,
        }
        self.added: list[str] = []
        self.removed: list[str] = []

    def delete(self, extract: Extract) -> int:
        ids = self._keep("store/select", relation=extract.relation)
        count = self._check(ids, "rows to delete", expected=True)
        self.removed.append(self._keep("changes/rows_by_id", ids=ids))
        self._run("changes/log_rows", relation=self.removed[-1], operation="delete")
        self._run("changes/delete", ids=ids)
        return count

    def insert(self, extract: Extract) -> int:
        rows = self._keep("store/select", relation=extract.relation)
        if self._id is not None:
            self._check(rows, "rows to insert", expected=False)
        self.added.append(rows)
        self._run("changes/log_rows", relation=rows, operation="insert")
        return self._session.rows("changes/insert", table=self._table, relation=rows)[0][0]

    def rescore(self, extract: Extract) -> int:
        given = self._keep("store/select", relation=extract.relation)
        self._check(given, "new errors", expected=True)
        columns = [name for name in extract.types if name != self._id]
        self._rescoring = {
            "columns": columns,
            "rescored": self._keep("changes/rescored", relation=given, columns=columns),
        }
        return self._session.rows("changes/rescore", **self._terms, **self._rescoring)[0][0]

    def fetch_rescored(self) -> None:
        ids = f"({self._session.render('store/select', columns=[f'id AS {identifier(str(self._id))}'], relation=self._rescoring['rescored'])})"
        self.added.append(self._keep("changes/rows_by_id", ids=ids))
        before = self._session.render(
            "changes/before_rescoring", rows=self.added[-1], **self._terms, **self._rescoring
        )
        self.removed.append(f"({before})")

    def _check(self, relation: str, what: str, expected: bool) -> int:
        return check_ids(self._session, relation, str(self._id), what, self._table, expected)

    def _keep(self, step: str, **values: object) -> str:
        return self._stack.enter_context(self._session.temporary(step, **self._terms, **values))

    def _run(self, step: str, **values: object) -> None:
        self._session.run(step, **self._terms, **values)
