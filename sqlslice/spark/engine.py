"""Runs the SQL that checks and computes a change in Spark, on temporary views."""

import uuid
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import Any

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.execution.session import Session
from sqlslice.readers import Extract
from sqlslice.spark.backend import SparkBackend, release
from sqlslice.spark.frames import column_of, filtered, later_frames
from sqlslice.spark.segments import Segment, Segments, next_step
from sqlslice.spark.session import Frame


class SparkEngine:
    """The `Engine` of Spark."""

    updates_in_place = False

    def __init__(
        self,
        session: Session,
        context: ExecutionContext,
        stack: ExitStack,
        segments: Segments,
        types: Mapping[str, str],
    ) -> None:
        self._session, self._context, self._stack, self._types = session, context, stack, types
        self.segments = segments
        # A change takes four steps: tombstones and rows for deletes and inserts, then for new errors.
        self.first_step = next_step(segments.location["segments"])
        self.staged: dict[str, list[Segment]] = {}  # by the extract's relation, in the step of inserts

    @cached_property
    def stored(self) -> str:
        return self.view(self.segments.live_rows(self.segments.location["segments"]))

    def column(self, name: str) -> str:
        return column_of(self._types, name)

    def stage(self, extract: Extract) -> str:
        segments, stored = self.segments, self.segments.schema
        schema = type(stored)([stored[self.column(name)] for name in extract.types])
        with closing(later_frames(segments.spark, self._session, extract, schema)) as frames:
            self.staged[extract.relation] = written = segments.write(frames, self.first_step + 1)
        return self.view(segments.read(written).select(schema.names))

    def where(self, relation: str, types: Mapping[str, str], condition: str) -> str:
        return self.view(filtered(self.frame(relation), types, condition))

    def subquery(self, step: str, /, **values: object) -> str:
        return self.view(self._query(step, values))

    def keep(self, relation: str) -> str:
        self._stack.callback(release, self.frame(relation).persist())
        return relation

    def fetch(self, step: str, /, **values: object) -> list[tuple[Any, ...]]:
        # Through Arrow, zoned times keep their zone.
        return list(
            zip(*(column.to_pylist() for column in self._query(step, values).toArrow().columns), strict=True)
        )

    def backend(self, relation: str, condition: str | None, count: int | None) -> Backend:
        frame = self.frame(relation)
        return SparkBackend(self._context, lambda: frame, self._types, condition, count)

    def view(self, frame: Frame) -> str:
        name = f"sqlslice_{uuid.uuid4().hex}"
        frame.createTempView(name)
        self._stack.callback(self._drop, name)
        return name

    def frame(self, relation: str) -> Frame:
        return self.segments.spark.table(relation)

    def _query(self, step: str, values: Mapping[str, object]) -> Frame:
        return self.segments.spark.sql(self._session.render(step, **values))

    def _drop(self, view: str) -> None:
        with suppress(Exception):  # the view has gone if its session has
            self.segments.spark.catalog.dropTempView(view)
