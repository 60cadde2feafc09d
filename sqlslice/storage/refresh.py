"""Brings a dataset up to date with a change of its rows, from the delta alone where that is cheaper."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlslice import progress
from sqlslice.backends.backend import Backend
from sqlslice.backends.census import Totals
from sqlslice.backends.scale import ERROR
from sqlslice.profiling.categories import FEW_CATEGORIES
from sqlslice.profiling.fit import least_category_rows
from sqlslice.search.delta import apply_delta
from sqlslice.storage.dataset import Dataset
from sqlslice.tasks.error_totals import ErrorTotals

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


def refresh(dataset: Dataset, delta: Delta, rows: Backend) -> list[str]:
    """`rows` are those after the change. Returns notes for the user."""
    progress.report("Updating stored sums")
    errors = None
    if not (delta.small and _apply(dataset, delta)):
        errors = dataset.check_errors(rows, whole_table=delta.counts.rescored > 0)
        _recount(
            dataset, rows, errors, same_values=not delta.small and not _changes_values(dataset, delta.counts)
        )
    outgrown = [feature.name for feature in dataset.features if not feature.fits]
    if not outgrown:
        return []
    dataset.refit(rows)
    dataset.start_afresh(rows, errors or dataset.check_errors(rows, whole_table=False), counted=True)
    return [
        f"The rows have outgrown the bins of {', '.join(map(repr, outgrown))}, so the borders were fitted "
        "again and the search started afresh."
    ]


def _changes_values(dataset: Dataset, counts: ChangeCounts) -> bool:
    slices_on_roles = any(feature.name in dataset.options.roles for feature in dataset.features)
    return bool(counts.inserted or counts.deleted or dataset.condition or slices_on_roles)


def _recount(dataset: Dataset, rows: Backend, errors: ErrorTotals, same_values: bool) -> None:
    dataset.start_afresh(rows, errors, counted=same_values)
    incomplete = [f for f in dataset.features if f.kind == "category" and not f.lists_all_values]
    if incomplete and not same_values:
        dataset.recount_categories(incomplete, rows, least_category_rows(len(rows)))


def _apply(dataset: Dataset, delta: Delta) -> bool:
    """False if the errors have left the range that the stored sums can hold exactly."""
    lattice = dataset.lattice
    for level in lattice.levels.values():
        level.unchanged[:] = True
    if delta.added:
        errors = dataset.check_errors(delta.added, whole_table=False)
        if not lattice.scale.has_room(errors.total, errors.square_total) or (
            errors.total and not lattice.totals[ERROR]
        ):
            return False
        _count(dataset, delta.added, _admit(dataset, delta.added), 1)
    if delta.removed:
        _count(dataset, delta.removed, dataset.census(delta.removed, lattice.scale, dataset.features), -1)
    return lattice.scale.suits(lattice.totals) or not lattice.peak_bound


def _admit(dataset: Dataset, added: Backend) -> Totals:
    """Count the added rows. A new category gets a bin at once if every other one has a bin."""
    totals = dataset.census(added, dataset.lattice.scale, dataset.features)
    growing = [
        feature
        for place, feature in enumerate(dataset.features)
        if totals.counts[place][-1] and feature.lists_all_values and feature.bins < FEW_CATEGORIES
    ]
    if growing:
        dataset.admit_categories(growing, added, np.inf)
        totals = dataset.census(added, dataset.lattice.scale, dataset.features)
    return totals


def _count(dataset: Dataset, rows: Backend, totals: Totals, sign: int) -> None:
    for place, feature in enumerate(dataset.features):
        change = sign * totals.counts[place]
        feature.counts = (change + feature.counts).tolist()
        if feature.kind == "category":
            feature.rare_bound = min(feature.rare_bound + max(int(change[-1]), 0), feature.counts[-1])
    apply_delta(dataset.lattice, dataset.asking(rows), totals, sign)
