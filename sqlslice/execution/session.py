"""Runs every statement: logs it, and turns DuckDB's failures into sqlslice's."""

import itertools
import logging
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array
from sqlslice.errors import DatabaseError, LimitError, SqlsliceError, option_name
from sqlslice.execution.templates import render

log = logging.getLogger("sqlslice.sql")
_serial = itertools.count()
BEYOND_POLARS = re.compile(r"INTERVAL|UNION\(|BIGNUM|VARIANT")

_NO_ROWS = pa.Table.from_arrays([pa.nulls(0)], ["nothing"])

Tables = Mapping[str, pa.Table]


class StatementError(DatabaseError):
    """DuckDB rejected a statement. `reason` is its own account, for callers that can say it better."""

    def __init__(self, step: str, reason: str, sql: str = "") -> None:
        super().__init__(step, reason, sql)
        self.step, self.reason, self.sql = step, reason, sql

    def __str__(self) -> str:
        return f"The step {self.step!r} failed: {self.reason}"


def unique_name(stem: str) -> str:
    """A name for a temporary table or view that nothing else in this process uses."""
    return f"sqlslice_{stem}_{next(_serial)}"


@contextmanager
def translated(step: str, sql: str = "") -> Iterator[None]:
    """Raise what DuckDB raises in the block as a sqlslice error, or as the Ctrl-C that it was."""
    try:
        yield
    except SqlsliceError:
        raise
    except (duckdb.Error, RuntimeError, OSError, MemoryError) as error:
        reason = (str(error) or repr(error)).split("\n\nLINE ")[0].strip()
        if isinstance(error, duckdb.InterruptException) or reason == "Query interrupted":
            raise KeyboardInterrupt from None
        if "Current transaction is aborted" in reason:
            raise DatabaseError(
                "An earlier call in this transaction failed in a way that cannot be undone alone, so nothing "
                "of the transaction is saved. Leave the writing() block, and run it again without that call."
            ) from error
        if isinstance(error, duckdb.TransactionException) and "conflict" in reason.lower():
            raise DatabaseError(
                "Another connection is writing to this database; nothing was changed. Try again when it is "
                "done."
            ) from error
        if "Out of Memory Error" in reason or isinstance(error, MemoryError):
            raise LimitError(
                f"Out of memory or temporary space in the step {step!r}; nothing was changed. "
                f"Raise {option_name('memory_limit')}, lower {option_name('threads')} or use fewer columns. "
                f"({reason.splitlines()[0]})"
            ) from error
        if any(sign in reason for sign in ("No space left", "File too large", "Disk quota exceeded")):
            raise LimitError(
                f"The disk is full in the step {step!r}; nothing was changed. "
                f"Free some space and try again. ({reason.splitlines()[0]})"
            ) from error
        raise StatementError(step, reason, sql) from error


class _Parameter:
    """A view that each statement can point at another Arrow table, which is quicker than registering one."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_schema__(self) -> object:
        return self.table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__()


class Session:
    """One DuckDB connection. Unless it is `borrowed` from the user, it is set to UTC.

    A `step` names a template in sql/, which is rendered with the keyword arguments and with `schema`.
    `tables` are Arrow tables that the statement reads under the given names.
    """

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, schema: str = "temp.main", borrowed: bool = False
    ) -> None:
        self.connection = connection
        self.schema = schema
        self.lock = threading.RLock()
        self.writes = 0  # statements of the open transaction that have set out to change the database
        self._parameters: dict[str, _Parameter] = {}
        if not borrowed:
            self._configure()

    def _configure(self) -> None:
        [(connections, draws_bar)] = self.rows("execution/configure")
        # The bar would appear among the results. In Jupyter without ipywidgets it is off and cannot be set.
        if draws_bar:
            self.run("execution/settings", settings={"enable_progress_bar": False})
        if connections == 1:
            # These hold for the whole database, so they stay as they are if the user is connected to it.
            switches = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
            self.run("execution/settings", settings=switches)

    def run(self, step: str, tables: Tables | None = None, /, **values: object) -> None:
        """Run a statement without a result. It counts as a write if it names the schema."""
        with self._statement(step, tables, values) as sql:
            self.writes += self.schema in sql
            self.connection.execute(sql).fetchall()

    def rows(self, step: str, tables: Tables | None = None, /, **values: object) -> list[tuple[Any, ...]]:
        with self._statement(step, tables, values) as sql:
            return self.connection.execute(sql).fetchall()

    def arrow(self, step: str, tables: Tables | None = None, /, **values: object) -> pa.Table:
        with self._statement(step, tables, values) as sql:
            return self.connection.sql(sql).to_arrow_table()

    def numbers(self, step: str, tables: Tables | None = None, /, **values: object) -> list[Array]:
        """The columns of a result without NULLs. The statement is planned once, where `arrow` needs twice."""
        with self._statement(step, tables, values) as sql:
            return list(self.connection.execute(sql).fetchnumpy().values())

    def frame(
        self, step: str, as_text: Callable[[str], object] = BEYOND_POLARS.search, /, **values: object
    ) -> pl.DataFrame:
        """The result in polars, with columns of the SQL types that `as_text` picks as text."""
        with self._statement(step, None, values) as sql:
            relation = self.connection.sql(sql)
            if relation is None:
                return pl.DataFrame()
            columns = [
                duckdb.SQLExpression(f"#{place}::VARCHAR" if as_text(str(kind)) else f"#{place}").alias(name)
                for place, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1)
            ]
            return relation.select(*columns).pl()

    def batches(self, step: str, batch_rows: int, /, **values: object) -> Iterator[pa.RecordBatch]:
        """Stream a result. The connection can run nothing else until the stream ends."""
        # Without the lock, because another thread may end the stream.
        sql = self.render(step, **values)
        log.debug("%s", sql)
        with translated(step, sql), self.connection.sql(sql).to_arrow_reader(batch_rows) as reader:
            yield from reader

    def types(self, step: str, /, **values: object) -> dict[str, str]:
        """The names and SQL types of a query's columns, without running it."""
        with self._statement(step, None, values) as sql:
            relation = self.connection.sql(sql)
            return dict(zip(relation.columns, map(str, relation.types), strict=True))

    @contextmanager
    def registered(self, name: str, table: object) -> Iterator[None]:
        with self.lock, translated("register"):
            self.connection.register(name, table)
        try:
            yield
        finally:
            # In an aborted transaction this fails, and the rollback removes the view.
            with self.lock, suppress(duckdb.Error):
                self.connection.unregister(name)

    @contextmanager
    def temporary(self, step: str, tables: Tables | None = None, /, **values: object) -> Iterator[str]:
        """Keep a query's result in a temporary table for the block, and give that table's name."""
        name = unique_name("scratch")
        self.rows("execution/create_temporary", tables, name=name, query=self.render(step, **values))
        try:
            yield name
        finally:
            with suppress(DatabaseError):
                self.run("execution/drop_temporary", name=name)

    def roll_back(self) -> None:
        self._parameters.clear()  # their views may go with the transaction
        with suppress(duckdb.Error):
            self.connection.rollback()

    def sibling(self) -> "Session":
        """Another connection to the same database, with its own transactions and temporary tables."""
        with translated("connect"):
            sibling = Session(self.connection.cursor(), self.schema)
        sibling.run("execution/use", catalog=self.catalog())
        return sibling

    def catalog(self) -> str:
        return self.rows("execution/catalog")[0][0]

    def file(self) -> Path | None:
        """None for a database in memory."""
        [(path,)] = self.rows("execution/database_file")
        return Path(path).resolve() if path else None

    def render(self, step: str, /, **values: object) -> str:
        return render(step, schema=self.schema, **values)

    def subquery(self, step: str, /, **values: object) -> str:
        """A statement as it stands in a FROM clause."""
        return f"(\n{self.render(step, **values)}\n)"

    @contextmanager
    def _statement(self, step: str, tables: Tables | None, values: Mapping[str, object]) -> Iterator[str]:
        sql = self.render(step, **values)
        log.debug("%s", sql)
        with self.lock, translated(step, sql):
            try:
                for name, table in (tables or {}).items():
                    if name not in self._parameters:
                        self.connection.register(name, parameter := _Parameter(table))
                        self._parameters[name] = parameter
                    self._parameters[name].table = table
                yield sql
            finally:
                for parameter in self._parameters.values():
                    parameter.table = _NO_ROWS
