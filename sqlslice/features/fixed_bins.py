"""The predicates that do not depend on the errors: each value, each bin and each run of adjacent bins."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from sqlslice.arrays import Array
from sqlslice.features.feature import MISSING, Feature
from sqlslice.features.predicates import OPEN, Predicate, Predicates, Run

IS_PRESENT, IS_MISSING = (1, OPEN), (MISSING, MISSING)


def adjacent_runs(edges: Sequence[int]) -> list[Run]:
    """The runs of adjacent bins, short of all of them, given each bin's first code and the code after all."""
    runs = [(low, end - 1) for low, end in combinations(edges, 2)]
    return runs if len(runs) == 1 else [run for run in runs if run != (edges[0], edges[-1] - 1)]


def fixed_predicates(features: Sequence[Feature]) -> Predicates:
    """Ordered by column and then by value, which is the order that breaks ties."""
    return Predicates(
        [
            Predicate(number, (run,))
            for number, feature in enumerate(features)
            if feature.use in ("any", "fixed")
            for run in _runs(feature)
        ]
    )


def _runs(feature: Feature) -> Iterator[Run]:
    if feature.kind == "category":
        yield from (
            (place + 1, place + 1) for place in sorted(range(feature.bins), key=feature.points.__getitem__)
        )
    else:
        yield from adjacent_runs(feature.fixed_edges)
    yield from (IS_PRESENT, IS_MISSING)


def usable(predicates: Predicates, features: Sequence[Feature], ranges: bool) -> Array:
    """Which of the fixed predicates exist for the current rows."""
    sizes = predicates.sizes([feature.counts for feature in features])
    if not ranges:
        return ~predicates.is_range & (sizes > 0)
    exists = [
        _exists(features[number], run, size)
        for (number, (run,)), size in zip(predicates.listed, sizes.tolist(), strict=True)
    ]
    return (sizes > 0) & np.array(exists, bool)


def _exists(feature: Feature, run: Run, size: int) -> bool:
    if run == IS_PRESENT:
        return feature.counts[MISSING] > 0
    if run == IS_MISSING or feature.kind == "category":
        return True
    if feature.kind == "range":
        return bool(feature.borders)
    # A value whose rows are all deleted has no bin in a search from scratch.
    return bool(feature.counts[run[0]] and feature.counts[run[1]] and size < feature.counts[1:].sum())
