"""Searches a dataset, and searches data without keeping anything."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.execution.connection import scratch_session, shared_scratch
from sqlslice.findings import find_slices
from sqlslice.listing import as_result
from sqlslice.options import DataOptions, SearchOptions, split_options
from sqlslice.readers import ReadOptions
from sqlslice.result import Result
from sqlslice.search.levels import Mode
from sqlslice.spark.storage import Storage
from sqlslice.spark.table import SparkTable
from sqlslice.storage.dataset import Dataset, fit_dataset
from sqlslice.storage.ids import key_of
from sqlslice.storage.inputs import is_spark, open_first
from sqlslice.storage.local_table import LocalTable
from sqlslice.tasks.empty_list import explain_empty
from sqlslice.tasks.setup import Source

_idle_contexts: dict[int, list[ExecutionContext]] = defaultdict(list)  # by process


def search_dataset(
    dataset: Dataset, rows: Backend, options: SearchOptions, mode: Mode, notes: list[str]
) -> Result:
    findings = find_slices(dataset, rows, options, mode)
    if not findings.ranked.listed and dataset.empty_notes is None:
        dataset.empty_notes = explain_empty(dataset.options, dataset.loss, rows) if dataset.rows else []
    return as_result(findings, dataset, notes, mode.approximate)


def find(
    data: object,
    *,
    memory_limit: str | None = None,
    threads: int | None = None,
    reuse: bool = True,
    **options: Any,
) -> Result:
    """Find the slices of `data` with the highest errors, and keep nothing.

    `data` is a path, a frame (also of Spark) or a relation. Give `error`, or `label` and `prediction`;
    docs/reference.md lists the other options.

    >>> import sqlslice, sqlslice.demo
    >>> result = sqlslice.find(sqlslice.demo.flights(), label="arr_delay", prediction="predicted_delay", k=1)
    >>> len(result.slices)
    1
    """
    reading, data_options, search_options = split_options(options, ReadOptions, DataOptions, SearchOptions)
    with scanned(data, reading, data_options, memory_limit, threads) as source:
        dataset, rows = fit_dataset(
            source.options, source.types, source.rows_where, bool(search_options.learn)
        )
        return search_dataset(dataset, rows, search_options, Mode(), list(source.notes))


@contextmanager
def _reused_context() -> Iterator[ExecutionContext]:
    """A new one would add a few milliseconds to each search."""
    idle = _idle_contexts[os.getpid()]
    try:
        context = idle.pop()
    except IndexError:
        context = ExecutionContext(shared_scratch())
    try:
        yield context
    finally:
        context.forget()
        idle.append(context)


@contextmanager
def scanned(
    data: object, reading: ReadOptions, options: DataOptions, memory_limit: str | None, threads: int | None
) -> Iterator[Source]:
    """Any data, for as long as the block lasts. Nothing is stored."""
    with ExitStack() as stack:
        session = stack.enter_context(scratch_session(memory_limit, threads))
        shared = memory_limit is None and threads is None
        context = stack.enter_context(_reused_context() if shared else ExecutionContext(session.sibling()))
        table = (
            SparkTable(session, context, Storage(session, lasting=False))
            if is_spark(data)
            else LocalTable(session, context)
        )
        extract, options = stack.enter_context(open_first(session, data, reading, options, table.opener))
        yield Source(
            session, options, extract.types, table.scan(extract, key_of(options), stack), extract.notes
        )
