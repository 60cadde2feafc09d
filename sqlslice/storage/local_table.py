"""Rows in the database: the table `loaded`, the view `data` of those that count, and the log `deltas`."""

from contextlib import ExitStack
from functools import partial

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend
from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier
from sqlslice.readers import Extract
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.inputs import open_local
from sqlslice.storage.refresh import ChangeCounts, is_small
from sqlslice.storage.table import DELETED, INSERTED, RESCORED, Table, id_error
from sqlslice.tasks.setup import RowsWhere

# DuckDB skips whole groups of this many rows by their least and greatest id.
_ROW_GROUP = 122_880


def check_ids(
    session: Session, relation: str, id: str, what: str, table: str | None = None, expected: bool = False
) -> tuple[int, bool]:
    """Count rows whose ids are unique, and `expected` in the table or else new to it. Say if they ascend."""
    terms = {"relation": relation, "id": id, "table": table, "expected": expected}
    [(ascending, rows, stored)] = session.rows("changes/survey_ids", **terms)
    if not ascending or stored != rows * expected:
        [(problem, affected, first), *_] = session.rows("changes/check_ids", **terms)
        if problem:
            raise id_error(problem, affected, first, id, what)
    return rows, ascending


def _leaves_thin_groups(part_rows: float) -> bool:
    """DuckDB ends a row group with each large part that it copies.

    If two such ends fit one group, and are at most two groups apart, its next checkpoints write the whole
    table again to merge them. Sorting costs less.
    """
    full_groups, end = divmod(part_rows, _ROW_GROUP)
    return full_groups in (1, 2) and 0 < end <= _ROW_GROUP / 2


class LocalTable(Table):
    opener = staticmethod(open_local)

    def __init__(self, session: Session, context: ExecutionContext, relation: str | None = None) -> None:
        self._session, self._context = session, context
        self._table = relation or f"{session.schema}.loaded"

    def borrow(self, extract: Extract, id: str | None, stack: ExitStack) -> RowsWhere:
        relation = extract.relation
        if extract.costly:
            relation = stack.enter_context(self._session.temporary("execution/select", relation=relation))
        if id is not None:
            check_ids(self._session, relation, id, "rows")
        return partial(DuckDBBackend, self._session, self._context, relation, extract.types)

    def fill(self, extract: Extract, id: str | None) -> RowsWhere:
        session, sort = self._session, _leaves_thin_groups(extract.part_rows())
        store = partial(session.run, "changes/store_rows", table=self._table, id=id)
        store(relation=extract.relation, sort=sort)
        if id is not None:
            rows, ascending = check_ids(session, self._table, id, "rows")
            if not ascending and rows > _ROW_GROUP:
                store(relation=self._table, sort=True)
        return partial(DuckDBBackend, session, self._context, self._table, extract.types)

    def publish(self, dataset: Dataset) -> None:
        self._session.run(
            "storage/create_row_views",
            condition=dataset.condition,
            types=dataset.types,
            id=dataset.options.id,
        )

    def rows(self, dataset: Dataset, count: int | None = None) -> Backend:
        return DuckDBBackend(
            self._session, self._context, self._table, dataset.types, dataset.condition, count
        )

    def edit(self, dataset: Dataset, run_id: int, stack: ExitStack) -> "_Edit":
        return _Edit(self._session, self._context, stack, self._table, dataset, run_id)


class _Edit:
    """The steps of one update. They leave the rows that they touch in temporary tables."""

    def __init__(
        self,
        session: Session,
        context: ExecutionContext,
        stack: ExitStack,
        table: str,
        dataset: Dataset,
        run_id: int,
    ) -> None:
        self._session, self._stack, self._table, self._id = session, stack, table, dataset.options.id
        self._context, self._dataset = context, dataset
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
        self._added: list[str] = []
        self._removed: list[str] = []
        self._rescoring: dict[str, object] = {}

    def delete(self, extract: Extract) -> int:
        ids = self._keep("execution/select", relation=extract.relation)
        count = self._check(ids, DELETED, expected=True)
        if is_small(ChangeCounts(deleted=count), self._dataset.lattice.rows):
            self._removed.append(self._keep("changes/rows_by_id", ids=ids))
        else:  # only the log will read them
            self._removed.append(f"({self._session.render('changes/rows_by_id', ids=ids, **self._terms)})")
        self._run("changes/log_rows", relation=self._removed[-1], operation="delete")
        self._run("changes/delete", ids=ids)
        return count

    def insert(self, extract: Extract) -> int:
        rows = self._keep("execution/select", relation=extract.relation)
        if self._id is not None:
            self._check(rows, INSERTED, expected=False)
        self._added.append(rows)
        self._run("changes/log_rows", relation=rows, operation="insert")
        return self._session.rows("changes/insert", table=self._table, relation=rows)[0][0]

    def rescore(self, extract: Extract) -> int:
        given = self._keep("execution/select", relation=extract.relation)
        self._check(given, RESCORED, expected=True)
        columns = [name for name in extract.types if name != self._id]
        self._rescoring = {
            "columns": columns,
            "rescored": self._keep("changes/rescored", relation=given, columns=columns),
        }
        return self._session.rows("changes/rescore", **self._terms, **self._rescoring)[0][0]

    def finish(self) -> None:
        """DuckDB tidies its own tables."""

    def touched(self, added: int, removed: int) -> tuple[Backend | None, Backend | None]:
        if self._rescoring and added and removed:
            self._fetch_rescored()
        return self._union(self._added, added), self._union(self._removed, removed)

    def _union(self, relations: list[str], count: int) -> Backend | None:
        if not count:
            return None
        relation = f"({self._session.render('execution/union', relations=relations)})"
        types, condition = self._dataset.types, self._dataset.condition
        return DuckDBBackend(
            self._session, self._context, relation, types, condition, None if condition else count
        )

    def _fetch_rescored(self) -> None:
        renamed = [f"id AS {identifier(str(self._id))}"]
        rescored = self._rescoring["rescored"]
        ids = f"({self._session.render('execution/select', columns=renamed, relation=rescored)})"
        self._added.append(self._keep("changes/rows_by_id", ids=ids))
        before = self._session.render(
            "changes/before_rescoring", rows=self._added[-1], **self._terms, **self._rescoring
        )
        self._removed.append(f"({before})")

    def _check(self, relation: str, what: str, expected: bool) -> int:
        return check_ids(self._session, relation, str(self._id), what, self._table, expected)[0]

    def _keep(self, step: str, **values: object) -> str:
        return self._stack.enter_context(self._session.temporary(step, **self._terms, **values))

    def _run(self, step: str, **values: object) -> None:
        self._session.run(step, **self._terms, **values)
