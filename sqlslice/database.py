"""A database that holds rows, the state of their search, and its history."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, Self

import duckdb
import polars as pl

from sqlslice import progress
from sqlslice.auditing import Audit, audit_source, refuse_own_question
from sqlslice.compare import Check, check_slices, diff_runs, trend
from sqlslice.compare.changes import Changes, find_changes
from sqlslice.compare.other_data import ErrorOptions, stored_source
from sqlslice.errors import DatabaseError, option, option_name, suggest
from sqlslice.execution.connection import MEMORY, WAIT_SECONDS, Location, open_session
from sqlslice.execution.session import BEYOND_POLARS, StatementError
from sqlslice.execution.templates import identifier
from sqlslice.execution.transactions import Transactions
from sqlslice.measuring import Texts, measure_source, rows_with_errors
from sqlslice.options import STRATEGIES, DataOptions, SearchOptions, checked_strategies, split_options
from sqlslice.readers import ReadOptions, from_connection
from sqlslice.result import Result
from sqlslice.row_store import RowStore
from sqlslice.search.levels import Mode
from sqlslice.searching import search_dataset
from sqlslice.spark.storage import Place
from sqlslice.storage.change import open_change
from sqlslice.storage.dataset import Dataset, fit_dataset
from sqlslice.storage.erasure import erase_deleted, file_to_rewrite, rewrite_file
from sqlslice.storage.ids import key_of
from sqlslice.storage.inputs import is_spark, open_first, refuse_spark
from sqlslice.storage.kept import keep_slice, remove_slice
from sqlslice.storage.refresh import refresh, verify
from sqlslice.storage.runs import Run, last_run, read_result
from sqlslice.storage.schema import FORMAT_VERSION, SchemaClaim, inspect_schema
from sqlslice.storage.stored_dataset import StoredDataset
from sqlslice.storage.table import Table
from sqlslice.storage.tracking import Tracker
from sqlslice.tasks.setup import Source


class Database:
    """One model's rows and state, in one schema of a DuckDB database. Threads take turns."""

    def __init__(
        self,
        database: Location = MEMORY,
        schema: str = "sqlslice",
        read_only: bool = False,
        memory_limit: str | None = None,
        threads: int | None = None,
        wait: float = WAIT_SECONDS,
    ) -> None:
        self._open_session = partial(
            open_session,
            schema=schema,
            read_only=read_only,
            memory_limit=memory_limit,
            threads=threads,
            wait=wait,
        )
        self._users_connection = database if isinstance(database, duckdb.DuckDBPyConnection) else None
        self.schema, self.read_only, self._lock = schema, read_only, threading.RLock()
        self._open(database)

    def _open(self, database: Location) -> None:
        self.session = self._open_session(database)
        self.session.lock = self._lock  # it outlasts the session, which `forget` replaces
        self._resources = ExitStack()
        self._resources.enter_context(self.session.connection)
        self._transactions, self._stored = Transactions(self.session), StoredDataset(self.session)
        self._unstored: Dataset | None = None  # loaded while read-only
        with ExitStack() as undo:
            undo.callback(self._resources.close)
            contents = inspect_schema(self.session, self.schema)
            self.read_only = self.read_only or contents.read_only
            self._claim = SchemaClaim(self.session, self.schema, self._transactions, contents.claimed)
            self._rows = RowStore(self.session, self._resources, lasting=not self.read_only)
            if self._users_connection is None or self.read_only:
                self._resources.callback(self._rows.folders.clear)
            if contents.version < FORMAT_VERSION and not self.read_only:
                with self.writing():
                    self._stored.migrate(self._rows.context)
            undo.pop_all()

    def load(
        self, data: object = None, *, replace: bool = False, storage: Place | None = None, **options: Any
    ) -> None:
        """Store rows and fit bins to them. Without `data`, `table` or `query` reads from this database.

        The rows of a Spark DataFrame are kept as Parquet under `storage`, a folder or URI.
        """
        reading, data_options = split_options(options, ReadOptions, DataOptions)
        with self._transaction(write=not self.read_only):
            if (earlier := self._stored_dataset()) and (self.read_only or not replace):
                advice = (
                    "Open it for writing, and pass" if self.read_only else "Use update to change it, or pass"
                )
                raise DatabaseError(
                    f"The schema {self.schema!r} already holds data. "
                    f"{advice} {option('replace', True)} to start over."
                )
            if data is None and self._users_connection is not None:
                data, reading = from_connection(self._users_connection, reading)
            self._rows.folders.watch(earlier.location if earlier else None)
            table = self._rows.new_table(data, storage)
            opened = open_first(self.session, data, reading, data_options, table.opener)
            with opened as (extract, data_options):
                key = key_of(data_options)
                if self._transactions.has_writes and not is_spark(data):
                    with ExitStack() as stack:  # refuse bad data before it overwrites the stored rows
                        fit_dataset(data_options, extract.types, table.scan(extract, key, stack))
                progress.report("Storing rows")
                rows_where = table.materialize(extract, key)
            dataset, rows = fit_dataset(data_options, extract.types, rows_where)
            dataset.notes[1:1], dataset.reading = extract.notes, extract.settled
            if self.read_only:
                self._unstored = dataset
            else:
                self._store_first(dataset, table)
            self._rows.current = dataset, rows

    def find(self, *, reuse: bool = True, **options: Any) -> Result:
        """Search the stored rows, reading them only where the stored sums do not suffice."""
        [search_options] = split_options(options, SearchOptions)
        with self._transaction(write=not self.read_only):
            dataset = self._dataset_with_sums()
            if not reuse:
                dataset.forget_sums()
            if self.read_only:
                return search_dataset(dataset, self._rows.rows(dataset), search_options, Mode(), [])
            tracker = Tracker(self.session, dataset)
            run = Run("find", tracker.run_id)
            return self._search_and_store(run, tracker, dataset, search_options, Mode(stores=True), [])

    def update(
        self,
        insert: object = None,
        delete: object = None,
        errors: object = None,
        approximate: bool = False,
        strategies: Sequence[str] = STRATEGIES,
        *,
        upsert: object = None,
        delete_where: str | None = None,
        **options: Any,
    ) -> Result:
        """Change rows or errors and repeat the last search, all or nothing.

        Deletes come first, then inserts and upserts, then new errors.
        `strategies` are the exact ways of reusing state that are on, and `options` say how to read files.
        """
        [reading] = split_options(options, ReadOptions)
        mode = Mode(stores=True, approximate=bool(approximate), strategies=checked_strategies(strategies))
        with self.writing():
            dataset = self._dataset_with_sums(reads_rows=True)
            tracker = Tracker(self.session, dataset)
            run = Run("update", tracker.run_id)
            table, check_first = self._rows.table(dataset), self._transactions.has_writes
            given = {"delete": delete, "insert": insert, "upsert": upsert, "errors": errors}
            with (
                open_change(self.session, dataset, reading, given, delete_where, table.opener) as change,
                table.changed(change, dataset, run.run_id, check_first) as delta,
            ):
                rows = table.rows(dataset)
                self._rows.current, run.counts = (dataset, rows), delta.counts
                refresh(dataset, delta, rows)
                tracker.apply(delta)
            return self._search_and_store(run, tracker, dataset, dataset.last_search, mode, change.notes)

    def keep(self, name: str, where: str | None = None, *, remove: bool = False) -> None:
        """Track the rows that meet a SQL condition with every run. `diff` and `trend` show them by name."""
        with self.writing():
            dataset = self.dataset()
            if remove:
                remove_slice(self.session, name, where)
            else:
                keep_slice(self.session, dataset, self._rows.rows(dataset), name, where)

    def forget(self) -> None:
        """Empty the log of changes, and leave no value of a deleted row in the file.

        Bins are fitted again and the file is rewritten, so this takes about as long as a load.
        """
        with self._lock:
            if self._transactions.is_open:
                raise DatabaseError(
                    "forget rewrites the file, which no transaction can do. Call it after writing()."
                )
            path = file_to_rewrite(self.session, self._rows.connections)
            with self.writing():
                dataset, self._rows.current = self._dataset_with_sums(), None
                erase_deleted(self.session, dataset, self._rows.table(dataset), self._stored)
            if path:
                try:
                    rewrite_file(self.session, path)
                finally:
                    self.close()
                    self._open(path)

    def result(self, run_id: int | None = None) -> Result:
        """What the last search found, or an earlier one."""
        with self._reading():
            return read_result(self.session, self.dataset(), run_id)

    def history(self) -> pl.DataFrame:
        """The table `runs`, oldest first."""
        self.dataset()
        return self.table("runs").sort("run_id")

    def diff(self, before: int | None = None, after: int | None = None) -> pl.DataFrame:
        """Which slices are new, gone, better or worse between two runs; by default the last two."""
        with self._reading():
            return diff_runs(self.session, self.dataset(), before, after)

    def trend(self, by: str | None = None, *, run_id: int | None = None) -> pl.DataFrame:
        """A run's findings and the kept slices, `by` "day" (the default with `time`) or by "run"."""
        with self._reading():
            dataset = self.dataset()
            return trend(self.session, dataset, self._rows.rows(dataset), by, run_id)

    def changes(
        self,
        since: object = None,
        period: str | None = None,
        *,
        k: int = SearchOptions.k,
        min_support: float | None = None,
        max_level: int | str | None = "auto",
    ) -> Changes:
        """The slices that raised the error from one period to the next. Nothing is stored.

        `since` is the first day of the later period, and `period` the length of both; by default 7 days.
        """
        options = SearchOptions(k=k, min_support=min_support, max_level=max_level)
        with self._reading():
            dataset = self.dataset()
            try:
                return find_changes(
                    self.session, dataset, self._rows.rows_where(dataset), since, period, options
                )
            finally:
                self._rows.context.forget()

    def check(
        self, data: object, *, run_id: int | None = None, max_lift: float | None = None, **options: Any
    ) -> Check:
        """Measure the slices of a run on other data: a holdout, next month, or another model."""
        refuse_spark(data)
        with self._reading():
            return check_slices(self.session, self.dataset(), self.result(run_id), data, max_lift, options)

    def audit(self, **options: Any) -> Audit:
        """Audit the stored rows, and store nothing. Options such as `baseline` replace those of the load."""
        split_options(options, ErrorOptions, SearchOptions)
        search = {name: options.pop(name) for name in vars(SearchOptions()) if name in options}
        refuse_own_question(options.get("loss"))
        with self._reading():
            return audit_source(self.source(**options), search)

    def measure(self, *, by: Texts = None, where: Texts = None, **options: Any) -> pl.DataFrame:
        """The usual figures of the stored rows, for each condition and each combination of `by` values."""
        with self._reading():
            return measure_source(self.source(**options), by, where).groups

    def slice_rows(self, rank: int = 1) -> pl.DataFrame:
        """The stored rows of a slice of the last search, with their `error`, worst first."""
        with self._reading():
            dataset, condition = self.dataset(), self.result().where(rank)
            if dataset.location:
                raise DatabaseError(
                    "The rows are in Spark, and sqlslice does not bring them here. Select them there; in "
                    f"DuckDB's SQL the slice is: {condition}"
                )
            return rows_with_errors(self.session, dataset, condition)

    def table(self, name: str) -> pl.DataFrame:
        """One of the tables or views in sqlslice's schema."""
        with self._lock:
            names = inspect_schema(self.session, self.schema).tables
            if name not in names:
                advice = suggest(str(name), names) if names else "Load data first."
                raise DatabaseError(f"The schema {self.schema!r} has no table {name!r}. {advice}")
            return self.session.frame(
                "execution/select", relation=f"{self.session.schema}.{identifier(name)}"
            )

    def sql(self, query: str, as_text: Callable[[str], object] = BEYOND_POLARS.search) -> pl.DataFrame:
        """Run any SQL in the database. Columns of the SQL types that `as_text` picks arrive as text.

        A statement without a result gives an empty frame.
        """
        try:
            with self._lock, self._transactions.script(query):
                return self.session.frame("execution/verbatim", as_text, query=query)
        except StatementError as error:
            raise DatabaseError(f"The query failed: {error.reason}") from error

    def dataset(self) -> Dataset:
        """For sqlslice's other parts: the stored definitions and totals."""
        with self._lock:
            if dataset := self._unstored or self._stored_dataset():
                return dataset
        advice = "Load some first, with load or `sqlslice find --db`."
        if others := [repr(name) for (name,) in self.session.rows("execution/loaded_schemas")]:
            advice += f" Or set {option_name('schema')} to one that does: {', '.join(others)}."
        raise DatabaseError(f"The schema {self.schema!r} holds no data yet. {advice}")

    def source(self, **options: Any) -> Source:
        """For sqlslice's other parts: the stored rows, with these ErrorOptions over the load's."""
        dataset = self.dataset()
        return stored_source(self.session, dataset, self._rows.rows_where(dataset), options)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction in which the schema exists. Blocks may nest; the outermost commits.

        A refused call changes nothing, and the block can go on. If a call fails halfway and cannot be undone
        alone, later calls and the end of the block raise DatabaseError, and nothing is committed.
        """
        if self.read_only:
            raise DatabaseError(
                "The database is open read-only, so nothing can be changed. Open it for writing."
            )
        with self._transaction(write=True):
            yield

    def close(self) -> None:
        with self._lock:
            self._rows.current = None
            self._stored.forget()
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock, self._transactions.call():
            yield

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[None]:
        with self._lock:
            try:
                with self._transactions.atomic(self._claim.make if write else None):
                    yield
                self._claim.committed |= write and not self._transactions.is_open
            except BaseException:
                # What is in memory may be ahead of what the database holds.
                self._stored.forget()
                raise
            finally:
                if write and self._rows.folders.watching and not self._transactions.is_open:
                    # Only the database knows for sure whether the commit went through.
                    with suppress(DatabaseError):
                        committed = self._stored_dataset()
                        self._rows.folders.sweep(committed.location if committed else None)

    def _stored_dataset(self) -> Dataset | None:
        return self._stored.read() if self._claim.exists() else None

    def _dataset_with_sums(self, reads_rows: bool = False) -> Dataset:
        """Rows in Spark are compared with doubtful sums only if the caller needs Spark anyway."""
        dataset = self.dataset()
        self._stored.read_sums(self._rows.context)
        if dataset.doubtful and (reads_rows or not dataset.location):
            verify(dataset, self._rows.table(dataset).rows(dataset))
        return dataset

    def _store_first(self, dataset: Dataset, table: Table[Any]) -> None:
        self.session.run("storage/create_tables")
        dataset.load_id = last_run(self.session)[1] + 1
        table.create_views(dataset)
        self._stored.forget()
        self._stored.write(dataset)

    def _search_and_store(
        self,
        run: Run,
        tracker: Tracker,
        dataset: Dataset,
        options: SearchOptions,
        mode: Mode,
        notes: list[str],
    ) -> Result:
        result = search_dataset(dataset, self._rows.rows(dataset), options, mode, notes)
        result.notes.extend(tracker.record(result, self._rows.rows(dataset), options.distinct))
        self._rows.context.forget()
        if run.operation == "update":
            dataset.cache.forget_unused()
        dataset.last_search = options
        progress.report("Saving")
        self._stored.write(dataset)
        return run.record(self.session, result, dataset, options)


def connect(
    database: Location = MEMORY,
    schema: str = "sqlslice",
    read_only: bool = False,
    memory_limit: str | None = None,
    threads: int | None = None,
    wait: float = WAIT_SECONDS,
) -> Database:
    """Open a database file, or use an open DuckDB connection. sqlslice writes only inside `schema`.

    If another process holds the file, this waits for up to `wait` seconds.
    """
    return Database(database, schema, read_only, memory_limit, threads, wait)
