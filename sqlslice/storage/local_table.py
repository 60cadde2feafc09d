"""Rows in the database: the table `loaded`, the view `data` of those that count, and the log `deltas`."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend
from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier
from sqlslice.readers import Extract
from sqlslice.storage.change import Change
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.ids import check_ids, id_type, key_of, struct_type
from sqlslice.storage.inputs import open_local
from sqlslice.storage.signed_rows import SignedRows
from sqlslice.storage.table import Table
from sqlslice.tasks.setup import RowsWhere

# DuckDB skips whole groups of this many rows by their least and greatest id.
_ROW_GROUP = 122_880
# The column of `loaded` that says whether a row counts, if the answer could depend on the time zone.
_FLAG = "sqlslice_counts"
_ZONED = re.compile(r"time\s*zone|timestamptz|to_timestamp|%z", re.IGNORECASE)


@dataclass
class LocalEngine:
    """The `Engine` of DuckDB. What it keeps is in temporary tables."""

    session: Session
    context: ExecutionContext
    stack: ExitStack
    stored: str
    types: Mapping[str, str]
    updates_in_place: bool = True

    def column(self, name: str) -> str:
        return identifier(name)

    def stage(self, extract: Extract) -> str:
        return self.keep(extract.relation)

    def where(self, relation: str, types: Mapping[str, str], condition: str) -> str:
        return self.subquery("execution/select", relation=relation, condition=condition)

    def subquery(self, step: str, /, **values: object) -> str:
        return self.session.subquery(step, **values)

    def keep(self, relation: str) -> str:
        return self.stack.enter_context(self.session.temporary("execution/select", relation=relation))

    def fetch(self, step: str, /, **values: object) -> list[tuple[Any, ...]]:
        return self.session.rows(step, **values)

    def backend(self, relation: str, condition: str | None, count: int | None = None) -> Backend:
        return DuckDBBackend(self.session, self.context, relation, self.types, condition, count)


class LocalTable(Table[LocalEngine]):
    opener = staticmethod(open_local)
    logs = ("row_deltas", "error_deltas")

    def __init__(self, session: Session, context: ExecutionContext, relation: str | None = None) -> None:
        self._session, self._context = session, context
        self._table = relation or f"{session.schema}.loaded"

    def scan(self, extract: Extract, key: Sequence[str], stack: ExitStack) -> RowsWhere:
        engine = self._engine_for(extract.types, stack)
        relation = engine.stage(extract) if extract.costly else extract.relation
        _check_first_ids(engine, relation, key)
        arrays = {
            name: array for (name, kind), array in extract.arrays.items() if extract.types.get(name) == kind
        }
        return partial(DuckDBBackend, self._session, self._context, relation, extract.types, arrays=arrays)

    def materialize(self, extract: Extract, key: Sequence[str]) -> RowsWhere:
        engine = self._engine_for(extract.types, ExitStack())
        store = partial(
            self._session.run, "changes/store_rows", table=self._table, key=[*map(identifier, key)]
        )
        store(relation=extract.relation, sort=_leaves_thin_groups(extract.part_rows()))
        if _check_first_ids(engine, self._table, key) > _ROW_GROUP:
            store(relation=self._table, sort=True)
        return partial(engine.backend, self._table)

    def create_views(self, dataset: Dataset) -> None:
        self._session.run(
            "changes/create_views",
            condition=dataset.condition,
            flag=_depends_on_zone(dataset) and _FLAG,
            id_type=id_type(key_of(dataset.options), dataset.types),
            masses=bool(dataset.measure.mass),
            row_type=struct_type(dataset.types),
        )

    def rows_where(self, dataset: Dataset, condition: str | None, count: int | None = None) -> Backend:
        return self._engine_for(dataset.types, ExitStack()).backend(self._table, condition, count)

    def _engine(self, dataset: Dataset, change: Change, stack: ExitStack) -> LocalEngine:
        return self._engine_for(dataset.types, stack)

    def _engine_for(self, types: Mapping[str, str], stack: ExitStack) -> LocalEngine:
        return LocalEngine(self._session, self._context, stack, self._table, types)

    def _apply(
        self, engine: LocalEngine, signed: SignedRows, change: Change, dataset: Dataset, run_id: int
    ) -> None:
        # Rows that were loaded in format version 1 lack the flag.
        flagged = _depends_on_zone(dataset) and _FLAG in self._session.types(
            "execution/select", relation=self._table
        )
        self._session.run(
            "changes/apply",
            table=self._table,
            signed=signed.relation,
            columns=signed.columns,
            scores=signed.scores,
            counts=signed.counts,
            key=[*map(identifier, key_of(dataset.options))],
            condition=dataset.condition,
            measure=dataset.measure,
            flag=flagged and _FLAG,
            run_id=run_id,
        )


def _check_first_ids(engine: LocalEngine, relation: str, key: Sequence[str]) -> int:
    """Refuse bad ids. Returns the number of rows if they are out of order, and else 0."""
    if not key:
        return 0
    [(ascending,)] = engine.fetch("changes/ids_ascend", relation=relation, key=[*map(identifier, key)])
    return 0 if ascending else check_ids(engine, relation, key, "rows")[0]


def _depends_on_zone(dataset: Dataset) -> bool:
    """Whether the condition names a zoned column, or makes a zoned value."""
    text = (dataset.condition or "").casefold()
    named = [kind for name, kind in dataset.types.items() if identifier(name)[1:-1].casefold() in text]
    return any(map(_ZONED.search, [text, *named]))


def _leaves_thin_groups(part_rows: float) -> bool:
    """DuckDB ends a row group with each large part that it copies.

    If two such ends fit one group, and are at most two groups apart, its next checkpoints write the whole
    table again to merge them. Sorting costs less.
    """
    full_groups, end = divmod(part_rows, _ROW_GROUP)
    return full_groups in (1, 2) and 0 < end <= _ROW_GROUP / 2
