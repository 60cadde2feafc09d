"""Which values of an unordered column get a bin: all if they are few, else those that could fill a slice."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlslice.arrays import to_numpy
from sqlslice.errors import LimitError
from sqlslice.features.columns import Column, keys_of, value_counts
from sqlslice.features.feature import Feature

# This many always get a bin, and their codes still fit a byte.
FEW_CATEGORIES = 250
MAX_CATEGORIES = 65_000


@dataclass(frozen=True)
class Categories:
    counts: Counter[Any]
    missing: int
    unlisted: int  # the most rows that any one value has beyond its count

    @classmethod
    def of(cls, column: Column, values: pa.ChunkedArray, share: float) -> "Categories":
        """Lists the most frequent values, and each that has at least this share of the rows."""
        if column.family == "text":
            tallied = values.drop_null().value_counts()
            keys, counts = tallied.field("values"), to_numpy(tallied.field("counts"))
        else:
            keys, counts = value_counts(keys_of(values)[0])
        listed = counts >= (share * len(values) if len(counts) > FEW_CATEGORIES else 0)
        names = [
            keys[place].as_py() if column.family == "text" else keys[place].item()
            for place in np.flatnonzero(listed)
        ]
        return cls(
            Counter(dict(zip(names, counts[listed].tolist(), strict=True))),
            len(values) - int(counts.sum()),
            int(counts[~listed].max(initial=0)),
        )

    @property
    def are_many(self) -> bool:
        return bool(self.unlisted) or len(self.counts) > FEW_CATEGORIES

    def merge(self, other: "Categories") -> "Categories":
        return Categories(
            self.counts + other.counts, self.missing + other.missing, self.unlisted + other.unlisted
        )

    def extend(self, feature: Feature, least_rows: float) -> None:
        """Give a bin to each value that lacks one and may have this many rows."""
        known = set(feature.points)
        fresh = sorted((-count, value) for value, count in self.counts.items() if value not in known)
        fits_all = not self.unlisted and len(known) + len(fresh) <= FEW_CATEGORIES
        taken = len(fresh) if fits_all else sum(self.unlisted - count >= least_rows for count, _ in fresh)
        if len(known) + taken > MAX_CATEGORIES:
            raise LimitError(
                f"The column {feature.name!r} has {len(known) + taken:,} values that could fill a slice; the "
                f"limit is {MAX_CATEGORIES:,}. Raise min_support, or leave the column out with ignore."
            )
        feature.points += [value for _, value in fresh[:taken]]
        feature.rare_bound = self.unlisted - (fresh[taken][0] if taken < len(fresh) else 0)
