"""Rows in Spark. The dataset's location lists their segments, and is saved with each update."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import cast

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend
from sqlslice.errors import OptionError, option_name
from sqlslice.execution.session import Session
from sqlslice.readers import Extract
from sqlslice.spark.backend import SparkBackend, release
from sqlslice.spark.engine import SparkEngine
from sqlslice.spark.frames import SparkExtract, column_of, first_frame, open_any
from sqlslice.spark.segments import Segments, next_step, row_count
from sqlslice.spark.session import Frame, Spark, attach, is_local, is_stopped, translated
from sqlslice.spark.storage import Place, RowLocation, Storage
from sqlslice.storage.change import Change
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.ids import check_ids, id_type, key_of
from sqlslice.storage.signed_rows import DELETED, INSERTED, RESCORED, SignedRows
from sqlslice.storage.table import Table
from sqlslice.tasks.setup import RowsWhere


class SparkTable(Table[SparkEngine]):
    opener = staticmethod(open_any)
    logs = ("row_deltas",)

    def __init__(
        self, session: Session, context: ExecutionContext, storage: Storage, place: Place | None = None
    ) -> None:
        self._session, self._context, self._storage, self._place = session, context, storage, place
        self._spark: Spark | None = None

    def scan(self, extract: Extract, key: Sequence[str], stack: ExitStack) -> RowsWhere:
        with translated("read the DataFrame"):
            # Every pass must meet the same rows, also if the frame is random or its source changes.
            frame = first_frame(cast(SparkExtract, extract)).persist()
            stack.callback(release, frame)
            self._check_first_ids(frame, extract.types, key)
        return partial(SparkBackend, self._context, lambda: frame, extract.types)

    def materialize(self, extract: Extract, key: Sequence[str]) -> RowsWhere:
        with translated("store the rows"):
            frame = first_frame(cast(SparkExtract, extract))
            self._spark = frame.sparkSession
            storage = self._storage.choose(self._spark, self._place)
            location = {"storage": storage, "schema": frame.schema.toNullable().jsonValue()}
            segments = self._segments(location, extract.types, key)
            written = segments.write([frame], step=0)
            if (
                storage.startswith("file:")
                and not is_local(self._spark)
                and frame.count() != row_count(written)
            ):
                raise OptionError(
                    f"Not all rows arrived in {storage}; expected a folder that the driver and all "
                    f"executors share. Pass a shared folder or a URI as {option_name('storage')}."
                )
            self._check_first_ids(segments.live_rows(written), extract.types, key)
        self._materialized = location | {"segments": written}
        return partial(self._rows_where, self._materialized, extract.types, key)

    def create_views(self, dataset: Dataset) -> None:
        dataset.location = self._materialized
        self._session.run("spark/create_views", id_type=id_type(key_of(dataset.options), dataset.types))

    def rows_where(self, dataset: Dataset, condition: str | None, count: int | None = None) -> Backend:
        location = cast(RowLocation, dataset.location)
        return self._rows_where(location, dataset.types, key_of(dataset.options), condition, count)

    def erase_deleted(self, dataset: Dataset) -> None:
        segments = self._segments_to_change(dataset)
        listed = segments.location["segments"]
        self._storage.watch_all(segments.location["storage"])
        with translated("rewrite the rows"):
            rewritten = segments.write([segments.live_rows(listed)], next_step(listed))
        dataset.location = segments.location | {"segments": rewritten}
        super().erase_deleted(dataset)

    def _engine(self, dataset: Dataset, change: Change, stack: ExitStack) -> SparkEngine:
        stack.enter_context(translated("change the rows"))
        for extract in change.parts.values():
            if isinstance(extract, SparkExtract):
                self._spark = extract.frame.sparkSession
        return SparkEngine(
            self._session, self._context, stack, self._segments_to_change(dataset), dataset.types
        )

    def _added(self, signed: SignedRows, change: Change, dataset: Dataset) -> Backend | None:
        relation = _local_relation(_as_given(change, "insert"))
        if relation and signed.counts.inserted and not signed.counts.rescored:
            # Spark would take far longer to start its jobs than DuckDB takes to answer.
            return DuckDBBackend(self._session, self._context, relation, dataset.types, dataset.condition)
        return super()._added(signed, change, dataset)

    def _apply(
        self, engine: SparkEngine, signed: SignedRows, change: Change, dataset: Dataset, run_id: int
    ) -> None:
        segments, counts, step = engine.segments, signed.counts, engine.first_step
        listed, inserted = list(segments.location["segments"]), _as_given(change, "insert")

        def rows(sign: int, before: bool = False) -> Frame:
            return engine.frame(signed.having(sign, before=before))

        if counts.deleted and segments.key:
            listed += segments.write([rows(DELETED)], step, -1)
        elif counts.deleted:  # a tombstone needs an id
            listed = segments.write([segments.live_rows(listed).exceptAll(rows(DELETED))], step)
        if counts.inserted:
            listed += (
                engine.staged[inserted.relation] if inserted else segments.write([rows(INSERTED)], step + 1)
            )
        if counts.rescored:
            listed += segments.write([rows(RESCORED, before=True)], step + 2, -1)
            listed += segments.write([rows(RESCORED)], step + 3)
        dataset.location = segments.location | {"segments": segments.compacted(listed)}
        for name, count in (
            ("delete", counts.deleted),
            ("insert", counts.inserted),
            ("rescore", counts.rescored),
        ):
            if count:
                terms = {"relation": _local_relation(_as_given(change, name)), "key": key_of(dataset.options)}
                self._session.run("spark/log_change", run_id=run_id, operation=name, rows=count, **terms)

    def _segments(self, location: RowLocation, types: Mapping[str, str], key: Sequence[str]) -> Segments:
        if self._spark is None or is_stopped(self._spark):
            self._spark = attach()
        return Segments(self._spark, self._storage, location, [column_of(types, name) for name in key])

    def _segments_to_change(self, dataset: Dataset) -> Segments:
        self._storage.watch(dataset.location)
        return self._segments(cast(RowLocation, dataset.location), dataset.types, key_of(dataset.options))

    def _check_first_ids(self, frame: Frame, types: Mapping[str, str], key: Sequence[str]) -> None:
        if key:
            self._spark = frame.sparkSession
            segments = self._segments({"segments": []}, types, key)
            with ExitStack() as stack:
                engine = SparkEngine(self._session, self._context, stack, segments, types)
                check_ids(engine, engine.view(frame.select(*segments.key)), key, "rows")

    def _rows_where(
        self,
        location: RowLocation,
        types: dict[str, str],
        key: Sequence[str],
        condition: str | None,
        count: int | None = None,
    ) -> Backend:
        def open_frame() -> Frame:
            return self._segments(location, types, key).live_rows(location["segments"])

        count = count if condition else row_count(location["segments"])
        return SparkBackend(self._context, open_frame, types, condition, count)


def _as_given(change: Change, part: str) -> Extract | None:
    """The part's data, if it holds all the rows that are inserted, or all that are deleted, and no others."""
    exact = not ("upsert" in change.parts or change.expires or (part == "delete" and change.delete_where))
    return change.parts.get(part) if exact else None


def _local_relation(extract: Extract | None) -> str | None:
    return None if extract is None or isinstance(extract, SparkExtract) else extract.relation
