"""Turns features into the numbers that a model takes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

MAX_CATEGORIES = 1_000
_DAY = 86_400
_YEAR = 365.2425


@dataclass(frozen=True)
class Encoding:
    """Numbers stay, a date becomes four numbers, and a category its code. NaN stands for what is unknown."""

    kinds: dict[str, str]
    categories: dict[str, list[str]]

    def extended(self, rows: pl.DataFrame) -> "Encoding":
        """With codes for the commonest new categories. Old codes stay, as a warm start needs."""
        categories = {}
        for name in (name for name, kind in self.kinds.items() if kind == "category"):
            known = self.categories.get(name, [])
            values = rows.get_column(name).drop_nulls().alias("value")
            counts = values.filter(~values.is_in(known)).value_counts()
            new = counts.sort("count", "value", descending=[True, False])["value"]
            categories[name] = known + new.head(MAX_CATEGORIES - len(known)).to_list()
        return Encoding(self.kinds, categories)

    @property
    def is_code(self) -> list[bool]:
        """For each column of the matrix."""
        return [kind == "category" for kind in self.kinds.values() for _ in range(4 if kind == "date" else 1)]

    def matrix(self, rows: pl.DataFrame) -> np.ndarray:
        columns = [column for name in self.kinds for column in self._columns(rows.get_column(name))]
        matrix = np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns])
        matrix[np.abs(matrix) > np.finfo(np.float32).max] = np.nan  # trees compute in single precision
        return matrix

    def _columns(self, values: pl.Series) -> list[pl.Series]:
        if self.kinds[values.name] == "category":
            return [codes(values, self.categories[values.name])]
        if self.kinds[values.name] == "number":
            return [values]
        days = values / _DAY
        return [days, days.floor() % 7, days % 1, days % _YEAR]


def codes(values: pl.Series, known: list[str]) -> pl.Series:
    """Each value's place among the known ones, or null."""
    return values.cast(pl.Enum(known), strict=False).to_physical().cast(pl.Int64)
