"""Drops a predicate from a slice of signed errors if the rows that it excludes are off in much the same way.

Learning keeps such a predicate where a fault is equal in all its rows, but stands out less among noisy ones.
"""

import numpy as np

from sqlslice.backends.binned import Slice
from sqlslice.measures.score import Scorer
from sqlslice.measures.sums import Sums
from sqlslice.search.run import Details

# The excluded rows must have this share of the slice's excess error, and lie so many standard errors above
# the rows outside both.
_LEAST_SHARE, _LEAST_Z = 0.5, 3


def widened(slices: list[Slice], details: Details, scorer: Scorer) -> list[Slice]:
    """Each slice without one such predicate, if it has any. `details` are those of the slices."""
    names, levels = scorer.summands.exact_names, np.array(list(map(len, slices)), int)
    own = details.sums.only(names)[np.repeat(np.arange(len(slices)), levels)]
    parents, table = details.parents.only(names), scorer.table.sums.only(names)
    excluded, outside = Sums(names, parents.array - own.array), Sums(names, table.array - parents.array)
    mean, excluded_mean, outside_mean = (
        each.error / np.maximum(each.mass, 1) for each in (own, excluded, outside)
    )
    background = np.maximum(outside_mean, 0)
    excess = excluded_mean - background
    clear = excess * excluded.mass > _LEAST_Z * np.sqrt(scorer.squared_deviations(excluded))
    needless = clear & (excess >= _LEAST_SHARE * (mean - background)) & (outside.size > 0)
    merits = np.split(np.where(needless, excess, -np.inf), levels.cumsum())
    wider = (
        tuple(np.delete(part, merit.argmax()).tolist()) if merit.max() > 0 else part
        for part, merit in zip(slices, merits, strict=False)
    )
    return list(dict.fromkeys(wider))
