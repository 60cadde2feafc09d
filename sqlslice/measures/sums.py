"""The sums of some slices, by name. Only this module knows how they are laid out."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from sqlslice.arrays import Array

# What every plan sums exactly; each measure has those that it needs.
#   size         the rows
#   error        the errors
#   square       their squares
#   magnitude    their absolute values
#   mass         the masses
#   mass_square  their squares
#   product      error times mass
# What a sum is equal to where a measure does without it, as its errors are positive or its masses 1.
_EQUAL_TO = {"magnitude": "error", "mass": "size", "mass_square": "size", "product": "error"}

# A tail is the sum of what errors have above a cut, and bounds what any part of a slice can score.
TAILS = ("low_tail", "high_tail")
# `error`, `magnitude` and the tails are upper bounds, `error - slack` and `square` are lower bounds.
# Where `slack` is 0, all but the tails are exact.
BOUNDS = (*TAILS, "slack")
UPPER_BOUNDS = ("error", "magnitude", *TAILS)


@cache
def _rows(names: tuple[str, ...]) -> dict[str, int]:
    rows = {name: row for row, name in enumerate(names)}
    return {name: rows[equal] for name, equal in _EQUAL_TO.items() if equal in rows} | rows


class _Named:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, sums: "Sums", owner: type) -> Array:
        return sums.array[sums.rows[self._name]]

    def __set__(self, sums: "Sums", values: Any) -> None:
        sums.array[sums.rows[self._name]] = values


class Sums:
    """`array` has a row for each name and a column for each slice. Indexing chooses slices."""

    __slots__ = ("array", "names", "rows")
    size, error, square, magnitude = _Named(), _Named(), _Named(), _Named()
    mass, mass_square, product = _Named(), _Named(), _Named()
    low_tail, high_tail, slack = _Named(), _Named(), _Named()

    def __init__(self, names: tuple[str, ...], array: Array) -> None:
        self.names, self.array, self.rows = names, array, _rows(names)

    @classmethod
    def zeros(cls, names: tuple[str, ...], count: int) -> "Sums":
        return cls(names, np.zeros((len(names), count), np.int64))

    @classmethod
    def join(cls, parts: Sequence["Sums"]) -> "Sums":
        return cls(parts[0].names, np.concatenate([part.array for part in parts], axis=1))

    def __len__(self) -> int:
        return self.array.shape[1]

    def __getitem__(self, chosen: Any) -> "Sums":
        if isinstance(chosen, slice):
            return Sums(self.names, self.array[:, chosen])
        places = np.asarray(chosen)
        places = np.flatnonzero(places) if places.dtype == bool else places
        return Sums(self.names, self.array.take(places, axis=1))

    def __setitem__(self, chosen: Any, sums: "Sums") -> None:
        self.array[:, chosen] = sums.array

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.names, self.array + other.array)

    def named(self, name: str) -> Array:
        return self.array[self.rows[name]]

    def only(self, names: tuple[str, ...]) -> "Sums":
        return Sums(names, self.array[[self.rows[name] for name in names]])

    def summed_by(self, groups: Array, count: int) -> "Sums":
        """The totals of the slices in each group from 0 to `count - 1`."""
        totals = Sums.zeros(self.names, count)
        for total, own in zip(totals.array, self.array, strict=True):
            np.add.at(total, groups, own)
        return totals

    def assign(self, other: "Sums") -> None:
        """Take over the sums that the other has."""
        self.array[[self.rows[name] for name in other.names]] = other.array

    def with_bounds(self, kind: type = np.int64) -> "Sums":
        """These exact sums with the loosest tails."""
        rows = [self.array, *[self.magnitude] * len(TAILS), np.zeros_like(self.size)]
        return Sums((*self.names, *BOUNDS), np.vstack(rows, dtype=kind))

    def widen(self, error: Array, share: float) -> None:
        """Turn rounded sums into bounds: errors may be off by so much, and squares by this share."""
        self.square *= 1 - share
        self.slack += 2 * error + 1
        for row in self._upper_rows:
            self.array[row] += error

    def apply(self, change: "Sums", sign: int) -> None:
        """Add (sign 1) or remove (sign -1) the sums of some of the slices' rows, in place."""
        if sign > 0:
            self.array += change.array
            return
        # An upper bound may lose only what the removed rows surely had.
        self.array -= change.array
        self.array[self._upper_rows] += change.slack
        self.slack += 2 * change.slack
        self.square[change.slack > 0] = 0

    @property
    def _upper_rows(self) -> list[int]:
        return sorted({self.rows[name] for name in UPPER_BOUNDS})
