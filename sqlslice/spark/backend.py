"""Rows in Spark. Each aggregate runs on every partition, and one merged result comes back."""

import itertools
import math
import operator
import pickle
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from sqlslice.backends.backend import Backend, ColumnAggregate, Partial
from sqlslice.backends.binned import Encoder
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend, rows_per_chunk
from sqlslice.backends.plans import plan_for
from sqlslice.backends.requests import Request
from sqlslice.errors import DatabaseError, SqlsliceError, option
from sqlslice.execution.templates import identifier
from sqlslice.spark import tasks
from sqlslice.spark.session import Frame, functions, is_stopped, translated
from sqlslice.storage.conditions import no_rows

# No task merges more partials than this.
_FAN_IN = 16
# Fewer rows than this do not pay for a task of their own.
ROWS_PER_TASK = 50_000
# Spark caches a partition's binned chunks in one buffer.
_CHUNKS_PER_TASK = 16


def run_job(
    frame: Frame, partials: Callable[[tasks.Batches], Iterator[Any]], merge: tasks.Merge, parts: int
) -> list[Any]:
    """The merged result of about so many partitions, in a list that is empty if none of them gave one."""
    sql = functions()
    pickled = frame.mapInArrow(partial(tasks.run_partition, partials, merge), tasks.PICKLED)
    while parts > 1:
        parts = math.ceil(parts / _FAN_IN)
        group = (sql.col("part") / _FAN_IN).cast("int") if parts > 1 else sql.lit(0)
        # Partial results merge in the order of their rows, so the first bad row is the same one in every run.
        pickled = pickled.repartition(parts, group).sortWithinPartitions("part").withColumn("part", group)
        pickled = pickled.mapInArrow(partial(tasks.merge_groups, merge), tasks.PICKLED)
    found = tasks.merged((pickle.loads(row.payload) for row in pickled.collect()), merge)
    if found and isinstance(found[0], SqlsliceError):
        raise found[0]
    return found


def scan_of(types: Mapping[str, str], condition: str | None = None) -> tasks.Scan:
    return tasks.Scan(list(types), condition, rows_per_chunk(types, tasks.CHUNK_BYTES))


def release(frame: Frame) -> None:
    """Free a cached frame. If its session has ended, so has the cache."""
    with suppress(Exception):
        if not is_stopped(frame.sparkSession):
            frame.unpersist()


class SparkBackend:
    """`open_frame` gives the columns in the order of `types`. It is first called when rows are needed."""

    def __init__(
        self,
        context: ExecutionContext,
        open_frame: Callable[[], Frame],
        types: Mapping[str, str],
        condition: str | None = None,
        count: int | None = None,
    ) -> None:
        self._context, self._open_frame, self._types, self._condition = context, open_frame, types, condition
        self._count = count
        self._frame: Frame = None
        self._sizes: dict[int, int] = {}  # of the partitions
        self._encoder: Encoder | None = None
        self._binned: Frame | None = None
        self._binned_parts = 0
        self._release_binned: Callable[[], object] = lambda: None

    def __len__(self) -> int:
        if self._count is None:
            with translated("count the rows"):
                self._attach()
        return self._count or 0

    def prefetch(self, columns: list[str]) -> None:
        """Spark keeps no values."""

    def aggregate_columns(self, aggregate: ColumnAggregate[Partial]) -> Partial:
        if not len(self):
            return self._no_rows.aggregate_columns(aggregate)
        with translated("read the rows"):
            self._attach()
            frame, scan = self._reading(self._frame, aggregate.columns)
            first_rows = dict(
                zip(self._sizes, itertools.accumulate(self._sizes.values(), initial=0), strict=False)
            )
            partials = partial(tasks.run_column_aggregate, scan, aggregate, first_rows)
            return run_job(frame, partials, aggregate.merge, max(self._sizes) + 1)[0]

    def run(self, encoder: Encoder, request: Request) -> Any:
        if not len(self):
            return self._no_rows.run(encoder, request)
        with translated("evaluate slices"):
            self._attach()
            if encoder is not self._encoder:
                self._encode(encoder)
            plan = plan_for(request)
            partials = partial(tasks.run_plan, plan)
            return run_job(self._binned, partials, plan.merge, self._binned_parts)[0]

    @cached_property
    def _no_rows(self) -> Backend:
        session = self._context.session
        relation = no_rows(session, self._types)
        return DuckDBBackend(session, self._context, relation, self._types, self._condition)

    def _attach(self) -> None:
        """Open the rows, again if their session has ended, and count each partition."""
        if self._frame is not None and not is_stopped(self._frame.sparkSession):
            return
        len(self._no_rows)  # a faulty filter fails here, before any job
        self._frame = self._encoder = None
        opened = self._open_frame()
        frame, scan = self._reading(opened, [])
        small = self._count is not None and self._count <= ROWS_PER_TASK
        counting = partial(tasks.count_rows, scan)
        counted = run_job(
            frame.coalesce(1) if small else frame, counting, operator.or_, 1 if small else _FAN_IN
        )
        self._sizes = dict(sorted(counted[0].items())) if counted else {}
        count = sum(self._sizes.values())
        if self._count not in (None, count):
            raise DatabaseError(
                f"Spark finds {count:,} rows where {self._count:,} were stored, so files in the storage "
                f"folder were changed or lost. Restore them, or load again with {option('replace', True)}."
            )
        if count <= ROWS_PER_TASK:
            opened, self._sizes = opened.coalesce(1), {0: count}
        self._frame, self._count = opened, count

    def _reading(self, frame: Frame, expressions: Sequence[str]) -> tuple[Frame, tasks.Scan]:
        """The columns that the expressions name. A user's filter may read any."""
        names, text = list(self._types), "\n".join(expressions)
        places = [place for place, name in enumerate(names) if self._condition or identifier(name) in text]
        if not places:
            return frame.select(functions().lit(True)), scan_of({"row": "BOOLEAN"})
        types = {names[place]: self._types[names[place]] for place in places}
        columns = frame.columns
        return frame.select([columns[place] for place in places]), scan_of(types, self._condition)

    def _encode(self, encoder: Encoder) -> None:
        self._release_binned()
        frame, scan = self._reading(self._frame, encoder.columns)
        parts = min(max(self._sizes) + 1, math.ceil(len(self) / ROWS_PER_TASK))
        binning = partial(tasks.bin_rows, scan, encoder, uuid.uuid4().hex)
        binned = frame.coalesce(parts).mapInArrow(binning, tasks.PICKLED)
        most_rows = _CHUNKS_PER_TASK * scan.chunk_rows
        if max(self._sizes.values()) > most_rows:
            parts = max(parts, math.ceil(len(self) / most_rows))
            binned = binned.repartition(parts)
        self._encoder, self._binned, self._binned_parts = encoder, binned.persist(), parts
        self._release_binned = finalizer = weakref.finalize(self, release, self._binned)
        finalizer.atexit = False
