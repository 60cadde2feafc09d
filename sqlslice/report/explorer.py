"""Measures any slice of a source's rows, for the report and the dashboard. Nothing is stored."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from sqlslice.auditing.questions import is_own_question, questions_for
from sqlslice.backends.backend import Backend
from sqlslice.compare.figures import usual_figures
from sqlslice.display.statements import select_statement
from sqlslice.errors import DataError
from sqlslice.execution.templates import literal
from sqlslice.features.feature import MISSING, Feature
from sqlslice.measures.figures import figures_of
from sqlslice.measures.losses import Loss
from sqlslice.options import SearchOptions
from sqlslice.profiling.fit import fit_features
from sqlslice.report.axes import axis, label, wording
from sqlslice.result import Result
from sqlslice.search.levels import Mode
from sqlslice.searching import search_dataset
from sqlslice.storage.dataset import fit_bins
from sqlslice.tasks.fields import columns_and_fields
from sqlslice.tasks.loss import choose_loss
from sqlslice.tasks.setup import Setup, Source, all_of
from sqlslice.tasks.waiting import labelled

Row = dict[str, Any]

_MEANS = ("label_mean", "prediction_mean", "loss_mean", "baseline_loss_mean")
# A picture leaves out smaller bins, whose figures are mostly noise and would give away single rows.
LEAST_ROWS = 5
_MOST_BARS, _MOST_CELLS_ACROSS = 16, 20


class Explorer:
    """`table` is the rows' name in a user's SQL, and `features` are those whose bins are known already.

    Without `has_rows`, as when they are in Spark, only the losses and statements are available.
    """

    def __init__(
        self, source: Source, loss: Loss, table: str, features: Iterable[Feature] = (), has_rows: bool = True
    ) -> None:
        self.source, self.has_rows, self.stored_loss, self._table = source, has_rows, loss, table
        self._features = {each.name: each for each in features if each.use != "grouping"}
        self._searched = [each.column for each in self._features.values() if each.use != "learning"]
        self._columns = {each.name: each for each in columns_and_fields(source.types).values() if each.family}
        self._counting = all_of(source.options.filter, labelled(source.options, source.types))

    @cached_property
    def loss(self) -> Loss:
        """Errors that came with the data and are all 0 or 1 are told as a share of wrong answers."""
        loss = self.stored_loss
        if loss.name is None and self.has_rows:
            values = filter(None, (loss.sql, loss.baseline))
            if not len(self.rows(" OR ".join(f"{sql} NOT IN (0, 1)" for sql in values))):
                return replace(loss, name="zero-one")
        return loss

    @cached_property
    def audited(self) -> Loss:
        """An audit's main loss, which is the task's usual one if the source's looks at one side only."""
        source = self.source
        if is_own_question(self.loss.name):
            return choose_loss(replace(source.options, loss=None), source.types, self.rows(), source.earlier)
        return replace(self.loss, condition=None)

    def overall(self, result: Result) -> Row:
        """The figures of all rows, for a search of them."""
        return self._overall if self.has_rows and result.rows else totals(result)

    @cached_property
    def _overall(self) -> Row:
        return usual_figures(self.rows(), self.loss, [], only=list(figures_of(self.loss))).whole

    @property
    def names(self) -> list[str]:
        """Of all that the rows can be broken down by."""
        return list(dict.fromkeys([*self._features, *self._columns]))

    def asking(self, kind: str | None) -> Loss:
        """The loss of one of an audit's questions, or else the source's own."""
        return questions_for(self.audited).get(kind, self.loss) if kind else self.loss

    def figures(self, loss: Loss, where: str) -> tuple[Row, Row]:
        """The usual figures of a slice, and of all rows."""
        measured = usual_figures(self.rows(), loss, [where], only=list(figures_of(loss)))
        return measured.groups.row(0, named=True), measured.whole

    def breakdown(self, loss: Loss, where: str, names: Sequence[str]) -> pl.DataFrame:
        """A row for each cell of the slice, with a `label_0` and a `predicate_0` and so on for its bins."""
        most = _MOST_CELLS_ACROSS if names[1:] else None
        axes = [axis(self._feature(name), where, most) for name in names]
        return _grouped(self.rows(where), loss, ["true"], axes, () if names[1:] else _MEANS)

    def profile(
        self, loss: Loss, predicates: Sequence[Mapping[str, Any]], own: Mapping[str, Any]
    ) -> pl.DataFrame:
        """The error along one predicate's feature, in rows that meet the others. `inside` marks its bins."""
        feature, where = self._feature(own["feature"]), own["where"]
        rows = self.rows(*(each["where"] for each in predicates if each is not own))
        sides = [where, f"NOT coalesce({all_of(where)}, false)"]
        bars = _grouped(rows, loss, sides, [axis(feature, where)], ()).with_columns(
            inside=pl.col("condition") == 1
        )
        bars = bars.filter(pl.col("size") >= LEAST_ROWS).drop_nulls("error_mean")
        bars = bars.with_columns(ordered=feature.kind != "category")
        if feature.kind != "category":
            return bars.sort(pl.col("code_0") == 0, "code_0", maintain_order=True)
        place = pl.col("size").rank("ordinal", descending=True).over("inside")
        return bars.sort(place, "condition").head(_MOST_BARS).sort("error_mean", descending=True)

    def feature_in(self, where: str) -> str | None:
        """The feature that a condition with quoted columns is about, if there is just one."""
        columns = self._columns | {name: each.column for name, each in self._features.items()}
        read = {name: column.sql for name, column in columns.items() if column.sql in where}
        outermost = [name for name, sql in read.items() if sum(sql in other for other in read.values()) == 1]
        return outermost[0] if len(outermost) == 1 else None

    def search_within(self, loss: Loss, where: str, options: SearchOptions) -> Result:
        if not len(rows := self.rows(loss.condition, where)):
            raise DataError("The slice has no rows to search. Loosen a condition.")
        setup = Setup(self.source.options, loss, self._searched, rows, [])
        dataset = fit_bins(setup, self.source.types, bool(options.learn))
        return search_dataset(dataset, rows, options, Mode(), [])

    def condition(self, loss: Loss, where: str) -> str:
        """Selects the rows of the source that count in a slice."""
        others = list(dict.fromkeys(filter(None, [self._counting, loss.condition])))
        return str(all_of(*others, where)) if others else where

    def statement(self, loss: Loss, where: str) -> str:
        return select_statement(self._table, self.condition(loss, where))

    def rows(self, *conditions: str | None) -> Backend:
        return self.source.rows_where(all_of(self._counting, *conditions))

    def _feature(self, name: str) -> Feature:
        if name not in self._features:
            derived = name not in self._columns  # such as weekday(t)
            fitted = fit_features(
                [self._columns[name.partition("(")[2][:-1] if derived else name]],
                replace(self.source.options, group=False),
                self.source.types,
                self.rows(),
                learning=derived,
            )
            self._features |= {each.name: each for each in fitted}
        return self._features[name]


def totals(result: Result) -> Row:
    return {"size": result.rows, "error_mean": result.error_mean}


def table_name(data: object) -> str:
    """How SQL names a file. Other data gets a name that the user replaces."""
    is_file = isinstance(data, str | Path) and os.path.isfile(data)  # noqa: PTH113 (this never raises)
    return literal(str(data)) if is_file else "your_table"


def _grouped(
    rows: Backend, loss: Loss, conditions: list[str], axes: list[Feature], only: Sequence[str]
) -> pl.DataFrame:
    measured = usual_figures(rows, loss, conditions, axes, only)
    groups = measured.groups.with_columns(*measured.keys)
    for place, each in enumerate(axes):
        code = f"code_{place}"
        named = [
            {
                code: own,
                f"label_{place}": label(each, own),
                f"predicate_{place}": wording(each, own)._asdict(),
            }
            for own in {MISSING, *groups[code]}
        ]
        groups = groups.join(pl.DataFrame(named), on=code, maintain_order="left")
    return groups
