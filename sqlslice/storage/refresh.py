"""Brings a dataset up to date with a change of its rows, from the delta alone where that is cheaper."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlslice import progress
from sqlslice.backends.backend import Backend
from sqlslice.backends.requests import Totals
from sqlslice.backends.totals import magnitudes
from sqlslice.errors import DataError
from sqlslice.profiling.categories import FEW_CATEGORIES
from sqlslice.profiling.fit import least_category_rows
from sqlslice.search.delta import apply_delta
from sqlslice.storage.dataset import Dataset

# Past this share of the rows, updating every stored sum costs more than searching again.
_RESCAN_SHARE = 0.3
_ALWAYS_SMALL = 256


class ChangeCounts(NamedTuple):
    inserted: int = 0
    deleted: int = 0
    rescored: int = 0


@dataclass(frozen=True)
class Delta:
    """A re-scored row is removed and added. If the delta is not `small`, both sides may be left out."""

    counts: ChangeCounts
    added: Backend | None = None
    removed: Backend | None = None
    small: bool = True


def is_small(counts: ChangeCounts, rows: int) -> bool:
    return counts.inserted + counts.deleted + 2 * counts.rescored <= max(rows * _RESCAN_SHARE, _ALWAYS_SMALL)


def verify(dataset: Dataset, rows: Backend) -> None:
    """Compare sums that may be wrong with the rows. If they disagree, the next search starts afresh."""
    dataset.doubtful = dataset.consistent = False
    try:
        dataset.check_errors(rows, whole_table=False)
    except DataError:
        return
    table = dataset.cache.table
    if table.summands.has_room(magnitudes(rows, dataset.encoder.expressions)):
        found = dataset.totals(rows, table.summands, dataset.features)
        same_counts = all(
            np.array_equal(found.counts[place], each.counts) for place, each in enumerate(dataset.features)
        )
        dataset.consistent = same_counts and np.array_equal(found.table.sums.array, table.sums.array)


def refresh(dataset: Dataset, delta: Delta, rows: Backend) -> None:
    """`rows` are those after the change."""
    if not dataset.consistent or not any(delta.counts):
        return
    progress.report("Updating stored sums")
    same_values = not _changes_values(dataset, delta.counts)
    dataset.ready_to_learn &= same_values
    if 100 * sum(delta.counts) > dataset.rows:
        dataset.empty_notes = None
    if delta.small and _apply(dataset, delta):
        return
    dataset.check_errors(rows, whole_table=delta.counts.rescored > 0)
    if dataset.last_search.learn and not same_values:
        dataset.refit(rows)
        return
    dataset.start_afresh(rows, counted=same_values and not delta.small)
    incomplete = [each for each in dataset.features if each.kind == "category" and not each.lists_all_values]
    if incomplete and not same_values:
        dataset.recount_categories(incomplete, rows, least_category_rows(len(rows), learning=False))


def _changes_values(dataset: Dataset, counts: ChangeCounts) -> bool:
    slices_on_roles = any(feature.column.source in dataset.options.roles for feature in dataset.features)
    return bool(counts.inserted or counts.deleted or dataset.condition or slices_on_roles)


def _apply(dataset: Dataset, delta: Delta) -> bool:
    """False if the errors have left the range that the cached sums can hold exactly."""
    summands = dataset.cache.summands
    for level in dataset.cache.levels.values():
        level.unchanged[:] = True
    if delta.added:
        delta.added.prefetch(dataset.encoder.columns)
        dataset.check_errors(delta.added, whole_table=False)
        if not summands.has_room(magnitudes(delta.added, dataset.encoder.expressions)):
            return False
        _count(dataset, delta.added, _admit(dataset, delta.added), 1)
    if delta.removed:
        _count(dataset, delta.removed, dataset.totals(delta.removed, summands, dataset.features), -1)
    return summands.suits(dataset.cache.table.magnitudes)


def _admit(dataset: Dataset, added: Backend) -> Totals:
    """Count the added rows. A new category gets a bin at once if every other one has a bin."""
    totals = dataset.totals(added, dataset.cache.summands, dataset.features)
    growing = [
        feature
        for place, feature in enumerate(dataset.features)
        if totals.counts[place][-1] and feature.lists_all_values and feature.bins < FEW_CATEGORIES
    ]
    if growing:
        dataset.admit_categories(growing, added, np.inf)
        totals = dataset.totals(added, dataset.cache.summands, dataset.features)
    return totals


def _count(dataset: Dataset, rows: Backend, totals: Totals, sign: int) -> None:
    for place, feature in enumerate(dataset.features):
        change = sign * totals.counts[place]
        feature.counts = feature.counts + change
        if feature.kind == "category":
            feature.rare_bound = min(feature.rare_bound + max(int(change[-1]), 0), int(feature.counts[-1]))
    apply_delta(dataset.cache, dataset.runner(rows), totals, sign)
    if dataset.histograms:
        dataset.histograms.apply_delta(dataset.runner(rows), dataset.cache.predicates, sign)
    if dataset.learned:
        dataset.learned.changed += totals.table.rows
