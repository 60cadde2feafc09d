"""Keeps every cached sum current by reading only the rows that were added or removed."""

import numpy as np

from sqlslice.backends.backend import Run
from sqlslice.backends.binned import Conditions
from sqlslice.backends.requests import SlicesRequest, Totals
from sqlslice.measures.sums import Sums
from sqlslice.search.cache import SliceCache
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.slices import as_rows, stack

# Up to this many exact sums are kept exact under a delta whose errors take many values.
_KEPT_EXACT = 1024
_SLICES_PER_REQUEST = 1_000_000


def apply_delta(cache: SliceCache, run: Run, totals: Totals, sign: int) -> None:
    """Add (sign 1) or remove (sign -1) the rows that `run` reads, which have these totals."""
    evaluator = Evaluator(cache, run)
    update_levels(evaluator, sign)
    if totals.rows is None:
        for level in cache.levels.values():
            level.saved = False
    else:
        cache.recent.append((sign, totals.rows))
    _update_details(evaluator, totals.table.max_error, sign)
    cache.table = cache.table.plus(totals.table, sign)
    cubes = list(cache.cubes.values())
    for cube, cells in zip(cubes, evaluator.cells([cube.grid for cube in cubes]), strict=True):
        if cells.size.any():
            cube.add(Sums(cells.names, sign * cells.array))


def update_levels(evaluator: Evaluator, sign: int) -> None:
    cache = evaluator.cache
    levels = {key: level for key, level in cache.levels.items() if len(level.slices)}
    if not levels:
        return
    # A cover is one more condition, so that a single request serves all of them.
    covers = list(dict.fromkeys(cover for cover, _ in levels if cover))
    parts = [evaluator.within(level.slices.predicates, cover, covers) for (cover, _), level in levels.items()]
    predicates, conditions = stack(parts), Conditions(cache.predicates, covers)
    requests = (
        SlicesRequest(
            cache.summands,
            conditions,
            predicates[start : start + _SLICES_PER_REQUEST],
            merged=evaluator.merged,
        )
        for start in range(0, len(predicates), _SLICES_PER_REQUEST)
    )
    change = Sums.join([evaluator.run(request).sums for request in requests])
    was_exact = np.concatenate([level.slices.sums.slack == 0 for level in levels.values()])
    spoiled = np.flatnonzero((change.slack > 0) & was_exact)
    if 0 < len(spoiled) <= _KEPT_EXACT:
        change[spoiled] = evaluator.exact(predicates[spoiled], covers).sums
    start = 0
    for level in levels.values():
        part, start = change[start : start + len(level.slices)], start + len(level.slices)
        level.unchanged &= part.size == 0
        level.slices.sums.apply(part, sign)


def _update_details(evaluator: Evaluator, largest_in_delta: float, sign: int) -> None:
    """A largest error that is deleted becomes unknown."""
    cache = evaluator.cache
    exposed = [
        part
        for part, largest in cache.max_errors.items()
        if largest_in_delta > largest or (largest_in_delta == largest and sign < 0)
    ]
    if not (slices := list(dict.fromkeys([*cache.reported, *exposed]))):
        return
    _, max_errors, reported = evaluator.exact(as_rows(slices), reported=bool(cache.reported))
    assert max_errors is not None and reported is not None
    for part, largest, sums in zip(slices, max_errors.tolist(), reported.array.T, strict=True):
        if part in cache.reported:
            cache.reported[part] = cache.reported[part] + sign * sums
        if part in exposed and sign > 0:
            cache.max_errors[part] = max(cache.max_errors[part], largest)
        elif part in exposed and largest >= cache.max_errors[part]:
            del cache.max_errors[part]
