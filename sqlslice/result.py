"""What a search returns."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sqlslice.display.html import render_html
from sqlslice.display.slices import as_text
from sqlslice.errors import DataError, OptionError
from sqlslice.execution.connection import scratch_session
from sqlslice.execution.session import StatementError
from sqlslice.measures.losses import Loss
from sqlslice.readers import ReadOptions, open_data


@dataclass(frozen=True, eq=False)
class Result:
    slices: pl.DataFrame
    rows: int
    error_mean: float
    exact: bool
    pruning: pl.DataFrame
    notes: list[str]
    contributions: pl.DataFrame  # for each predicate of each slice, the size and lift without it
    error_share: float  # of all error, in the rows of any listed slice
    predicates: pl.DataFrame  # those that the run combined
    exact_level: int  # up to so many predicates, every slice was considered
    run_id: int | None = None  # None if nothing was stored
    column_types: dict[str, str] = field(default_factory=dict, repr=False)
    feature_columns: dict[str, str] = field(default_factory=dict, repr=False)  # the column that each reads
    loss: Loss | None = field(default=None, repr=False)  # None for a run of an earlier load

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return render_html("notebook", result=self)

    def where(self, rank: int = 1) -> str:
        """The SQL condition of the slice with this rank."""
        if rank not in range(1, len(self.slices) + 1):
            raise OptionError(
                f"rank is {rank!r}, but the list has {len(self.slices)} slices; ranks start at 1."
            )
        return self.slices["where"][int(rank) - 1]

    def mask(self, data: object, rank: int = 1) -> pl.Series:
        """For each row of any data, in order, whether it lies in the slice."""
        return self._query(
            data, rank, columns=[f"coalesce({self.where(rank)}, false) AS in_slice"]
        ).to_series()

    def select(self, data: object, rank: int = 1) -> pl.DataFrame:
        """The rows of any data that lie in the slice."""
        return self._query(data, rank, condition=self.where(rank))

    def columns_read(self, rank: int | None = None) -> list[str]:
        """The columns of the data that one slice reads, or any."""
        own = self.contributions if rank is None else self.contributions.filter(pl.col("rank") == rank)
        return list(dict.fromkeys(self.feature_columns.get(name, name) for name in own["feature"]))

    def _query(self, data: object, rank: int, **clauses: Any) -> pl.DataFrame:
        features = self.columns_read(rank)
        types = {name: kind for name, kind in self.column_types.items() if name in features}
        with (
            scratch_session() as session,
            open_data(session, data, ReadOptions(), named=features, types=types) as extract,
        ):
            try:
                return session.frame("execution/select_in_order", relation=extract.relation, **clauses)
            except StatementError as error:
                raise DataError(
                    f"The slice needs the columns {features}, but the data has {list(extract.types)}: "
                    f"{error.reason}"
                ) from error
