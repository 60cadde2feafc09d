"""A column with its bins, and the code that each of its values gets."""

from bisect import bisect
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from sqlslice.arrays import Array, locate, to_numpy
from sqlslice.features.columns import Column, bin_numbers, dense_offsets, keys_of

MISSING = 0
Kind = Literal["category", "value", "range"]
# Which searches slice on a feature, and how.
#   any       with its fixed bins, or with predicates that are learned on all its codes
#   fixed     always with its fixed bins, which the user chose
#   learning  only with learned predicates: it is a calendar part or the length of a text
#   grouping  never: its codes are hashes, which tell groups of rows apart
Use = Literal["any", "fixed", "learning", "grouping"]


@dataclass
class Feature:
    """Code 0 is NULL, codes from 1 are the bins, and the code after them is every other value.

    A `category` has a bin for each of its `points`, frequent ones first; new ones are only ever appended.
    A `value` feature has a bin for each of its sorted points. The points of a `range` feature are the borders
    between its bins, and some of them are the `borders` of its wider, fixed bins.
    """

    column: Column
    kind: Kind
    points: list[Any]
    borders: list[Any] = field(default_factory=list)
    use: Use = "any"
    given: bool = False  # the user gave the borders
    counts: Array = field(default_factory=lambda: np.empty(0, np.int64))  # current rows per code
    rare_bound: int = 0  # no category without a bin has more rows than this
    fitted_shares: list[float] = field(default_factory=list)  # of the outer fixed bins, when they were fitted

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def bins(self) -> int:
        return len(self.points) + (self.kind == "range")

    @property
    def other(self) -> int:
        return self.bins + 1

    @property
    def codes(self) -> int:
        return self.other + 1

    @property
    def lists_all_values(self) -> bool:
        return self.kind == "category" and not self.counts[self.other]

    @property
    def fixed_edges(self) -> list[int]:
        """The first code of each fixed bin, and then `other`."""
        if self.kind != "range":
            return list(range(1, self.codes))
        return [1, *(bisect(self.points, border) + 1 for border in self.borders), self.other]

    @property
    def outer_shares(self) -> list[float]:
        edges, rows = self.fixed_edges, max(int(self.counts.sum()), 1)
        return [int(part.sum()) / rows for part in (self.counts[1 : edges[1]], self.counts[edges[-2] :])]

    @property
    def has_unseen_values(self) -> bool:
        """Whether an ordered feature has rows that lie in none of its bins."""
        return self.kind == "value" and bool(self.counts[self.other])

    @property
    def is_outgrown(self) -> bool:
        """Whether an outer fixed bin has three times the share of the rows that it had when fitted."""
        shares = zip(self.outer_shares, self.fitted_shares, strict=True) if self.fitted_shares else ()
        return any(now >= 3 * then * (1 - 1e-12) and now > 0 for now, then in shares)

    @cached_property
    def single_valued(self) -> Array:
        """For each code of an ordered feature, whether its bin can hold just one value."""
        if self.kind == "value":
            return np.array([False, *[True] * self.bins, False])
        points = np.array(self.points, object if self.column.family != "float" else float)
        inner = self.column.successor(points[:-1]) == points[1:]
        return np.concatenate([[False, False], inner, [False, False]])[: self.codes].astype(bool)

    def value_of(self, code: int) -> Any:
        """The value of a bin, or for a range its least."""
        return self.points[code - 1 - (self.kind == "range")]

    def encode(self, values: pa.ChunkedArray, out: Array) -> None:
        if self.column.family == "text":
            out[:] = self._text_codes(values)
            return
        keys, present = keys_of(values)
        dense = dense_offsets(keys)
        codes = self._key_codes(dense[0]).astype(out.dtype).take(dense[1]) if dense else self._key_codes(keys)
        if present is None:
            out[:] = codes
        else:
            out[:] = MISSING
            out[present] = codes

    def _text_codes(self, values: pa.ChunkedArray) -> Array:
        known = pl.Series([None, *self.points], dtype=pl.String).to_arrow().cast(values.type)
        places = pc.index_in(values, known)
        codes = to_numpy(places)
        return np.where(to_numpy(places.is_valid()), codes, self.other) if places.null_count else codes

    def _key_codes(self, keys: Array) -> Array:
        if self.kind == "range":
            return bin_numbers(keys, self.points) + 1
        points = np.array(self.points, keys.dtype)
        order = points.argsort()
        places, found = locate(points[order], keys)
        return np.where(found, np.append(order, 0)[places] + 1, self.other)
