"""Chooses where a database's rows are kept: in DuckDB, or as Parquet folders that Spark reads."""

from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.errors import OptionError, option_name
from sqlslice.execution.session import Session, unique_name
from sqlslice.spark.storage import Place, Storage
from sqlslice.spark.table import SparkTable
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.inputs import is_spark
from sqlslice.storage.local_table import LocalTable
from sqlslice.storage.table import Table
from sqlslice.tasks.setup import RowsWhere


class RowStore:
    """What it opens lasts as long as `resources`. Unless it is `lasting`, new rows are temporary."""

    def __init__(self, session: Session, resources: ExitStack, lasting: bool) -> None:
        self._session, self._resources, self._lasting = session, resources, lasting
        self.folders = Storage(session, lasting)
        self.connections = 1  # that sqlslice has to the database
        # The backend in use, which keeps its binned rows, and the dataset that they belong to.
        self.current: tuple[Dataset, Backend] | None = None

    @cached_property
    def context(self) -> ExecutionContext:
        context = self._resources.enter_context(ExecutionContext(self._session.sibling()))
        self.connections += 1
        return context

    def new_table(self, data: object, storage: Place | None) -> Table[Any]:
        if is_spark(data):
            return SparkTable(self._session, self.context, self.folders, storage)
        if storage is not None:
            raise OptionError(
                f"{option_name('storage')} is for a Spark DataFrame; other data is kept in the database. "
                "Leave it out."
            )
        relation = None if self._lasting else f"temp.main.{unique_name('loaded')}"
        return LocalTable(self._session, self.context, relation)

    def table(self, dataset: Dataset) -> Table[Any]:
        if dataset.location:
            return SparkTable(self._session, self.context, self.folders)
        return LocalTable(self._session, self.context)

    def rows(self, dataset: Dataset) -> Backend:
        """The stored rows that count."""
        if self.current is None or self.current[0] is not dataset:
            count = dataset.rows if dataset.consistent else None
            self.current = dataset, self.table(dataset).rows(dataset, count)
        return self.current[1]

    def rows_where(self, dataset: Dataset) -> RowsWhere:
        return partial(self.table(dataset).rows_where, dataset)
