"""A column with its bins, and the code that each of its values gets."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from sqlslice.arrays import Array, locate, to_numpy
from sqlslice.features.columns import Column, bin_numbers, dense_offsets, keys_of

MISSING = 0
Kind = Literal["category", "value", "range"]


@dataclass
class Feature:
    """Code 0 is NULL, codes from 1 are the bins, and the code after them is every other value.

    A `category` has a bin for each of its `points`, frequent ones first; new ones are only ever appended.
    A `value` feature has a bin for each of its sorted points. The points of a `range` feature are borders.
    """

    column: Column
    kind: Kind
    points: list[Any]
    given: bool = False  # the user gave the borders
    counts: list[int] = field(default_factory=list)  # current rows per code
    rare_bound: int = 0  # no category without a bin has more rows than this
    fitted_shares: list[float] = field(default_factory=list)  # of the outer bins, when they were fitted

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
    def lists_all_values(self) -> bool:
        return self.kind == "category" and not self.counts[self.other]

    @property
    def outer_shares(self) -> list[float]:
        return [self.counts[code] / max(sum(self.counts), 1) for code in (1, self.bins)]

    @property
    def fits(self) -> bool:
        """Whether the bins still suit the rows."""
        if self.kind == "value":
            return not self.counts[self.other]
        shares = zip(self.outer_shares, self.fitted_shares, strict=False)
        return not any(now >= 3 * then * (1 - 1e-12) and now > 0 for now, then in shares)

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
