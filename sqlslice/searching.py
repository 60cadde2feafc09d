"""Searches a dataset, and searches data without keeping anything."""

from contextlib import ExitStack
from functools import partial
from typing import Any

from sqlslice.engines.bench import Bench
from sqlslice.engines.local import LocalRows
from sqlslice.engines.rows import Rows
from sqlslice.listing import as_result
from sqlslice.options import DataOptions, SearchOptions, split_options
from sqlslice.readers import ReadOptions
from sqlslice.result import Result
from sqlslice.search.levels import Mode
from sqlslice.search.run import search
from sqlslice.state.dataset import Dataset, fit_dataset
from sqlslice.state.inputs import open_first
from sqlslice.state.local_table import check_ids
from sqlslice.store.connection import scratch_session


def search_dataset(
    dataset: Dataset, rows: Rows, options: SearchOptions, mode: Mode, notes: list[str]
) -> Result:
    support = options.support(dataset.lattice.rows)
    if hiding := [feature for feature in dataset.features if feature.rare_bound >= support]:
        dataset.recount_categories(hiding, rows, support / 2)
    findings = search(dataset.lattice, rows, dataset.encoder, options, mode)
    return as_result(findings, dataset, notes, exact=not mode.approximate)


def find(
    data: object,
    *,
    memory_limit: str | None = None,
    threads: int | None = None,
    reuse: bool = True,
    **options: Any,
) -> Result:
    """Find the slices of `data` with the highest errors, and keep nothing.

    `data` is a path, a frame or a relation. Give `error`, or `label` and `prediction`; docs/reference.md
    lists the other options.

    >>> import sqlslice, sqlslice.demo
    >>> result = sqlslice.find(sqlslice.demo.flights(), label="arr_delay", prediction="predicted_delay", k=3)
    >>> len(result.slices)
    3
    """
    reading, data_options, search_options = split_options(options, ReadOptions, DataOptions, SearchOptions)
    with ExitStack() as stack:
        session = stack.enter_context(scratch_session(memory_limit, threads))
        extract, data_options = stack.enter_context(open_first(session, data, reading, data_options))
        relation = extract.relation
        if extract.costly:
            relation = stack.enter_context(session.temporary("store/select", relation=relation))
        if data_options.id is not None:
            check_ids(session, relation, data_options.id, "rows")
        bench = stack.enter_context(Bench(session.sibling()))
        dataset, rows = fit_dataset(
            data_options, extract.types, partial(LocalRows, session, bench, relation, extract.types)
        )
        return search_dataset(dataset, rows, search_options, Mode(), extract.notes)
