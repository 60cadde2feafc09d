"""What an audit returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sqlslice.display.audit import as_text, checked_kinds
from sqlslice.display.html import render_html
from sqlslice.measures.losses import Loss
from sqlslice.measures.task import Task
from sqlslice.result import Result


@dataclass(frozen=True, eq=False)
class Audit:
    """`findings` has `kind`, `fault`, `sentence`, the columns of `Result.slices`, and

    also          the other kinds that were found in much the same rows
    result_rank   its rank in `results[kind]`; null for the whole table
    """

    findings: pl.DataFrame
    results: dict[str, Result]  # for each kind that was asked, its confirmed slices before any were merged
    overall: dict[str, Any]  # the figures of `measure` for all rows, without the AUC
    notes: list[str]
    loss: Loss = field(repr=False)  # of `loss_mean` and `baseline_loss_mean`

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return render_html("notebook_audit", audit=self)

    @property
    def rows(self) -> int:
        return self.overall["size"]

    @property
    def task(self) -> Task | None:
        """None if the errors came with the data."""
        return self.loss.task

    def failing(self, kinds: str | Iterable[str]) -> pl.DataFrame:
        """The findings of any of these kinds. `fault` stands for all kinds of fault."""
        wanted = checked_kinds(kinds, list(self.results))
        return self.findings.filter(
            pl.concat_list("kind", "also").list.set_intersection(wanted).list.len() > 0
        )
