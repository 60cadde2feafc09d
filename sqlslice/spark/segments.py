"""Rows as append-only Parquet segments. A delete is a tombstone for the older versions of an id."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

from sqlslice import progress
from sqlslice.errors import require
from sqlslice.spark.frames import Schema
from sqlslice.spark.session import Frame, Spark, functions
from sqlslice.spark.storage import RowLocation, Storage

# A `folder`, the `step` (version) that wrote it, and its number of `rows`, negative for tombstones.
Segment = dict[str, Any]

# Past this many segments, the small ones are merged. Past this share of deleted rows, all are.
MAX_SEGMENTS = 16
_DELETED_SHARE = 0.3


def row_count(segments: Sequence[Segment]) -> int:
    return sum(segment["rows"] for segment in segments)


def next_step(segments: Sequence[Segment]) -> int:
    return 1 + max((segment["step"] for segment in segments), default=0)


@dataclass(frozen=True)
class Segments:
    """Reads and writes the segments of a location. `key` is the id's columns, by their names in Spark."""

    spark: Spark
    storage: Storage
    location: RowLocation
    key: Sequence[str]

    @property
    def schema(self) -> Schema:
        return require("pyspark.sql.types", "spark").StructType.fromJson(self.location["schema"])

    def write(self, frames: Iterable[Frame], step: int, sign: int = 1) -> list[Segment]:
        """A list of the new segment, or an empty one if there are no rows."""
        stamp = functions().lit(step)
        stamped = (frame if "step" in frame.columns else frame.withColumn("step", stamp) for frame in frames)
        if (folder := self.storage.write(self.location["storage"], stamped)) is None:
            return []
        segment = {"folder": folder, "step": step}
        rows = self.read([segment]).count()
        return [segment | {"rows": sign * rows}] if rows else []

    def read(self, segments: Sequence[Segment]) -> Frame:
        """The rows in these segments, each with its `step`."""
        folders, schema = [segment["folder"] for segment in segments], self.schema.add("step", "integer")
        return self.storage.read(self.spark, self.location["storage"], folders, schema)

    def live_rows(self, segments: Sequence[Segment]) -> Frame:
        """One scan and at most one join, however many updates there have been."""
        data, tombstones = _by_sign(segments)
        return (self._join(data, tombstones, "anti") if tombstones else self.read(data)).drop("step")

    def compacted(self, segments: list[Segment]) -> list[Segment]:
        """Keep the segments few, without rewriting large ones for every few small updates."""
        (data, tombstones), live, step = _by_sign(segments), row_count(segments), next_step(segments)
        mostly_live = -row_count(tombstones) <= _DELETED_SHARE * live
        if mostly_live and len(segments) <= MAX_SEGMENTS:
            return segments
        progress.report("Compacting stored rows")
        large = [segment for segment in data if mostly_live and segment["rows"] > 2 * live / MAX_SEGMENTS]
        merged = self.write([self.live_rows([each for each in segments if each not in large])], step)
        if large and tombstones:
            deleted = self._join(large, tombstones, "semi")
            merged += self.write([deleted.withColumn("step", deleted["step"] + 1)], step, -1)
        return [*large, *merged]

    def _join(self, data: list[Segment], tombstones: list[Segment], how: str) -> Frame:
        """The rows that have a later tombstone (a semi join), or that have none (an anti join)."""
        column = functions().col
        deleted = self.read(tombstones).select(
            column("step").alias("until"), *(column(name).alias(f"id_{name}") for name in self.key)
        )
        same_id = (column(name) == column(f"id_{name}") for name in self.key)
        return self.read(data).join(deleted, reduce(and_, same_id, column("step") < column("until")), how)


def _by_sign(segments: Sequence[Segment]) -> tuple[list[Segment], list[Segment]]:
    """Those that add rows, and the tombstones."""
    return [each for each in segments if each["rows"] > 0], [each for each in segments if each["rows"] < 0]
