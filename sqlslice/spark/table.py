"""Rows in Spark, as segments. Each row has a step, and a removed one hides its id in earlier steps."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial, reduce
from typing import Any, cast

from sqlslice import progress
from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend
from sqlslice.errors import OptionError, require
from sqlslice.execution.session import Session
from sqlslice.readers import Extract
from sqlslice.spark.backend import SparkBackend, release
from sqlslice.spark.frames import Schema, SparkExtract, column_of, first_frame, later_frames, open_any
from sqlslice.spark.ids import check_ids
from sqlslice.spark.session import Frame, Spark, attach, functions, is_local, is_stopped, translated
from sqlslice.spark.storage import Location, Place, Storage
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.table import DELETED, INSERTED, RESCORED, Table
from sqlslice.tasks.setup import RowsWhere

# A `folder`, the `step` that wrote it, and its number of `rows`, which is negative if it removes them.
Segment = dict[str, Any]

# Past this many segments, the small ones are merged. Past this share of hidden rows, all are.
MAX_SEGMENTS = 16
_HIDDEN_SHARE = 0.3


class SparkTable(Table):
    opener = staticmethod(open_any)

    def __init__(
        self, session: Session, context: ExecutionContext, storage: Storage, place: Place | None = None
    ) -> None:
        self.session, self.context, self.storage, self._place = session, context, storage, place
        self._spark: Spark | None = None

    def borrow(self, extract: Extract, id: str | None, stack: ExitStack) -> RowsWhere:
        with translated("read the DataFrame"):
            # Every question must meet the same rows, also if the frame is random or its source changes.
            frame = first_frame(cast(SparkExtract, extract)).persist()
            stack.callback(release, frame)
            if id is not None:
                check_ids(frame, column_of(extract.types, id), id, "rows")
        return partial(SparkBackend, self.context, lambda: frame, extract.types)

    def fill(self, extract: Extract, id: str | None) -> RowsWhere:
        with translated("store the rows"):
            frame = first_frame(cast(SparkExtract, extract))
            self._spark = frame.sparkSession
            storage = self.storage.choose(self._spark, self._place)
            empty = {"storage": storage, "schema": frame.schema.toNullable().jsonValue(), "segments": []}
            self._filled = empty | {"segments": self.write(empty, [frame], step=0)}
            if (
                storage.startswith("file:")
                and not is_local(self._spark)
                and frame.count() != _count(self._filled)
            ):
                raise OptionError(
                    f"Not all rows arrived in {storage}; expected a folder that the driver and all "
                    "executors share. Pass a shared folder or a URI as storage."
                )
            if id is not None:
                check_ids(self.current(self._filled, None), column_of(extract.types, id), id, "rows")
        return partial(self._rows_where, self._filled, extract.types, None)

    def publish(self, dataset: Dataset) -> None:
        dataset.location, id = self._filled, dataset.options.id
        self.session.run("spark/publish", id_type=dataset.types[id] if id else "BIGINT")

    def rows(self, dataset: Dataset, count: int | None = None) -> Backend:
        location = cast(Location, dataset.location)
        return self._rows_where(location, dataset.types, _key(dataset), dataset.condition, count)

    def edit(self, dataset: Dataset, run_id: int, stack: ExitStack) -> "_Edit":
        self.storage.watch(dataset.location)
        stack.enter_context(translated("change the rows"))
        return _Edit(self, dataset, run_id)

    @property
    def spark(self) -> Spark:
        if self._spark is None or is_stopped(self._spark):
            self._spark = attach()
        return self._spark

    def use_session_of(self, extract: Extract) -> None:
        if isinstance(extract, SparkExtract):
            self._spark = extract.frame.sparkSession

    def write(self, location: Location, frames: Iterable[Frame], step: int, sign: int = 1) -> list[Segment]:
        """A list of the new segment, or an empty one if there are no rows."""
        stamp = functions().lit(step)
        stamped = (frame if "step" in frame.columns else frame.withColumn("step", stamp) for frame in frames)
        if (folder := self.storage.write(location["storage"], stamped)) is None:
            return []
        segment = {"folder": folder, "step": step}
        rows = self.read(location, [segment]).count()
        return [segment | {"rows": sign * rows}] if rows else []

    def read(self, location: Location, segments: Sequence[Segment]) -> Frame:
        """The rows in these segments, each with its `step`."""
        folders = [segment["folder"] for segment in segments]
        return self.storage.read(
            self.spark, location["storage"], folders, _schema(location).add("step", "integer")
        )

    def current(self, location: Location, key: str | None) -> Frame:
        """One scan and at most one join, however many updates there have been."""
        adding, removing = _sides(location["segments"])
        rows = (
            self.against(location, adding, removing, key, "anti") if removing else self.read(location, adding)
        )
        return rows.drop("step")

    def against(
        self, location: Location, adding: list[Segment], removing: list[Segment], key: str | None, how: str
    ) -> Frame:
        """The added rows that are hidden (a semi join), or that are not (an anti join)."""
        column = functions().col
        removed = self.read(location, removing).select(column(key).alias("id"), column("step").alias("until"))
        hides = (column(key) == column("id")) & (column("step") < column("until"))
        return self.read(location, adding).join(removed, hides, how)

    def _rows_where(
        self,
        location: Location,
        types: dict[str, str],
        key: str | None,
        condition: str | None,
        count: int | None = None,
    ) -> Backend:
        count = count if condition else _count(location)
        return SparkBackend(self.context, partial(self.current, location, key), types, condition, count)


class _Edit:
    """Each step writes segments and lists them in the dataset's location, which is saved with the update."""

    def __init__(self, table: SparkTable, dataset: Dataset, run_id: int) -> None:
        self._table, self._dataset, self._run_id, self._key = table, dataset, run_id, _key(dataset)
        self._new: list[Segment] = []
        self._added_here: str | None = None  # all added rows, if DuckDB can read them

    def delete(self, extract: Extract) -> int:
        ids = self._checked(self._stage(extract), DELETED, expected=True)
        rows = self._append(self._current().join(ids.select(self._key), self._key, "semi"), -1)
        return self._log("delete", rows, _local_relation(extract))

    def insert(self, extract: Extract) -> int:
        segments = self._stage(extract)
        if self._key:
            self._checked(segments, INSERTED, expected=False)
        self._added_here = _local_relation(extract)
        return self._log("insert", self._list(segments), self._added_here)

    def rescore(self, extract: Extract) -> int:
        sql, key = functions(), self._key
        given = self._checked(self._stage(extract), RESCORED, expected=True)
        columns = [name for name in self._columns(extract) if name != key]
        # The hint keeps Spark from broadcasting anything but ids, as that goes through the driver.
        scores = given.select(key, *(sql.col(name).alias(f"new_{name}") for name in columns)).hint("merge")
        same = reduce(
            sql.Column.__and__, (sql.col(name).eqNullSafe(sql.col(f"new_{name}")) for name in columns)
        )
        before = self._current().join(given.select(key), key, "semi").join(scores, key).where(~same)
        if rows := self._append(before, -1):
            self._added_here = None
            after = self._table.read(self._location, self._new[-1:]).join(scores, key)
            self._append(after.withColumns({name: sql.col(f"new_{name}") for name in columns}), 1)
        return self._log("rescore", rows)

    def touched(self, added: int, removed: int) -> tuple[Backend | None, Backend | None]:
        adding, removing = _sides(self._new)
        if added and self._added_here:
            # Spark would take far longer to start its jobs than DuckDB takes to answer.
            table, dataset = self._table, self._dataset
            here = DuckDBBackend(
                table.session, table.context, self._added_here, dataset.types, dataset.condition
            )
            return here, self._rows_in(removing, removed)
        return self._rows_in(adding, added), self._rows_in(removing, removed)

    def finish(self) -> None:
        """Keep the segments few, without rewriting large ones for every few small updates."""
        table, location, step = self._table, self._location, self._next_step
        (adding, removing), live = _sides(location["segments"]), _count(location)
        mostly_live = -sum(segment["rows"] for segment in removing) <= _HIDDEN_SHARE * live
        if mostly_live and len(location["segments"]) <= MAX_SEGMENTS:
            return
        progress.report("Compacting stored rows")
        large = [segment for segment in adding if mostly_live and segment["rows"] > 2 * live / MAX_SEGMENTS]
        others = [segment for segment in location["segments"] if segment not in large]
        merged = table.write(location, [table.current(location | {"segments": others}, self._key)], step)
        if large and removing:
            hidden = table.against(location, large, removing, self._key, "semi")
            merged += table.write(location, [hidden.withColumn("step", hidden["step"] + 1)], step, -1)
        self._relist([*large, *merged])

    @property
    def _location(self) -> Location:
        return cast(Location, self._dataset.location)

    @property
    def _next_step(self) -> int:
        return 1 + max((segment["step"] for segment in self._location["segments"]), default=0)

    def _columns(self, extract: Extract) -> list[str]:
        return [column_of(self._dataset.types, name) for name in extract.types]

    def _current(self) -> Frame:
        return self._table.current(self._location, self._key)

    def _stage(self, extract: Extract) -> list[Segment]:
        """Write given data down, so that every later look finds the same rows."""
        table = self._table
        table.use_session_of(extract)
        stored = _schema(self._location)
        schema = type(stored)([stored[name] for name in self._columns(extract)])
        with closing(later_frames(table.spark, table.session, extract, schema)) as frames:
            return table.write(self._location, frames, self._next_step)

    def _checked(self, segments: list[Segment], what: str, expected: bool) -> Frame:
        given = self._table.read(self._location, segments)
        check_ids(given, str(self._key), str(self._dataset.options.id), what, self._current(), expected)
        return given

    def _append(self, rows: Frame, sign: int) -> int:
        rows = rows.select(_schema(self._location).names)
        return self._list(self._table.write(self._location, [rows], self._next_step, sign))

    def _list(self, segments: list[Segment]) -> int:
        self._new += segments
        self._relist([*self._location["segments"], *segments])
        return sum(abs(segment["rows"]) for segment in segments)

    def _relist(self, segments: list[Segment]) -> None:
        self._dataset.location = self._location | {"segments": segments}

    def _rows_in(self, segments: list[Segment], count: int) -> Backend | None:
        if not count:
            return None
        frame, dataset = self._table.read(self._location, segments).drop("step"), self._dataset
        known = None if dataset.condition else count
        return SparkBackend(self._table.context, lambda: frame, dataset.types, dataset.condition, known)

    def _log(self, operation: str, rows: int, relation: str | None = None) -> int:
        if rows:
            terms = {"run_id": self._run_id, "operation": operation, "id": self._dataset.options.id}
            self._table.session.run("spark/log_change", relation=relation, rows=rows, **terms)
        return rows


def _local_relation(extract: Extract) -> str | None:
    return None if isinstance(extract, SparkExtract) else extract.relation


def _sides(segments: Sequence[Segment]) -> tuple[list[Segment], list[Segment]]:
    """Those that add rows, and those that remove rows."""
    return [each for each in segments if each["rows"] > 0], [each for each in segments if each["rows"] < 0]


def _count(location: Location) -> int:
    return sum(segment["rows"] for segment in location["segments"])


def _schema(location: Location) -> Schema:
    return require("pyspark.sql.types", "spark").StructType.fromJson(location["schema"])


def _key(dataset: Dataset) -> str | None:
    return None if dataset.options.id is None else column_of(dataset.types, dataset.options.id)
