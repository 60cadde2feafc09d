"""What runs on executors: chunks of a partition go through an in-process DuckDB, and results are merged."""

import gc
import itertools
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import pyarrow as pa

from sqlslice.backends.backend import ColumnAggregate, Plan
from sqlslice.backends.binned import Encoder
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import in_chunks, select_columns
from sqlslice.errors import SqlsliceError
from sqlslice.execution.connection import open_session

# Tasks hand each other pickled objects, each with the number of the partition that it stems from.
PICKLED = "part int, payload binary"
CHUNK_BYTES = 128 << 20
_MEMORY_LIMIT = "1GB"

Batches = Iterator[pa.RecordBatch]
Merge = Callable[[Any, Any], Any]


@cache
def worker_context() -> ExecutionContext:
    """Spark gives each task one core, and keeps its Python process for the next task."""
    gc.freeze()  # Spark collects garbage after every task, and would walk through all loaded modules
    return ExecutionContext(open_session(memory_limit=_MEMORY_LIMIT, threads=1))


@dataclass(frozen=True)
class Scan:
    """How to read a partition: the user's names for its columns, and which rows count."""

    names: list[str]
    condition: str | None
    chunk_rows: int

    def chunks(self, batches: Batches) -> Iterator[pa.Table]:
        return (chunk.rename_columns(self.names) for chunk in in_chunks(batches, self.chunk_rows))

    def select(self, batches: Batches, columns: list[str]) -> Iterator[pa.Table]:
        """The values of SQL expressions, in chunks that are not empty."""
        session, source = worker_context().session, {"relation": "chunk", "condition": self.condition}
        for chunk in self.chunks(batches):
            if len(values := select_columns(session, columns, {"chunk": chunk}, **source)):
                yield values


def count_rows(scan: Scan, batches: Batches) -> Iterator[dict[int, int]]:
    yield {_partition(): sum(map(len, scan.select(batches, ["true"])))}


def run_column_aggregate(
    scan: Scan, aggregate: ColumnAggregate[Any], first_rows: dict[int, int], batches: Batches
) -> Iterator[Any]:
    first_row = first_rows.get(_partition(), 0)
    for chunk in scan.select(batches, aggregate.columns):
        yield aggregate.partial(chunk, first_row, 1)
        first_row += len(chunk)


def run_plan(plan: Plan[Any], batches: Batches) -> Iterator[Any]:
    context = worker_context()
    for _, chunk in _unpacked(batches):
        yield chunk if isinstance(chunk, SqlsliceError) else plan.partial(chunk, context)
        context.forget()


def bin_rows(scan: Scan, encoder: Encoder, token: str, batches: Batches) -> Batches:
    """The token keeps Spark from sharing one cache between two plans that are released apart."""
    chunks = (encoder.encode(chunk, 1) for chunk in scan.select(batches, encoder.columns))
    for chunk in _until_failure(chunks, batches):
        yield _packed(_partition(), chunk)


def run_partition(results: Callable[[Batches], Iterator[Any]], merge: Merge, batches: Batches) -> Batches:
    for result in merged(_until_failure(results(batches), batches), merge):
        yield _packed(_partition(), result)


def merge_groups(merge: Merge, batches: Batches) -> Batches:
    """One result for each run of pickled results with the same number."""
    for part, pickled in itertools.groupby(_unpacked(batches), lambda payload: payload[0]):
        for result in merged((result for _, result in pickled), merge):
            yield _packed(part, result)


def merged(results: Iterable[Any], merge: Merge) -> list[Any]:
    """A list of the one merged result, which is the first error if there is any; empty without results."""

    def merge_unless_failed(first: Any, second: Any) -> Any:
        errors = [result for result in (first, second) if isinstance(result, SqlsliceError)]
        return errors[0] if errors else merge(first, second)

    rest = iter(results)
    return [reduce(merge_unless_failed, rest, first) for first in itertools.islice(rest, 1)]


def _until_failure(values: Iterator[Any], batches: Batches) -> Iterator[Any]:
    """An error travels as a value. Raised, it would be retried and then reach the driver as text."""
    try:
        yield from values
    except SqlsliceError as error:
        deque(batches, maxlen=0)  # Spark discards a worker that leaves input unread
        yield error


def _packed(part: int, content: object) -> pa.RecordBatch:
    columns = [pa.array([part], pa.int32()), pa.array([pickle.dumps(content, protocol=5)], pa.binary())]
    return pa.record_batch(columns, ["part", "payload"])


def _unpacked(batches: Batches) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for part, payload in zip(batch["part"], batch["payload"], strict=True):
            yield part.as_py(), pickle.loads(payload.as_buffer())


def _partition() -> int:
    from pyspark import TaskContext

    context = TaskContext.get()
    return context.partitionId() if context else 0
