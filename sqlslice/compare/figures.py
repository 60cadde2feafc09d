"""The usual figures of a task, with intervals, for groups of rows. One pass on any backend gives them all."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import OPEN, Predicate
from sqlslice.features.wording import Wording, word
from sqlslice.measures.figures import Figure, figures_of
from sqlslice.measures.losses import Loss
from sqlslice.measures.significance import LEVEL, wilson

ALL_ROWS = "All rows"
FIGURES = ("size", "error_mean", "lift")  # those that every comparison of slices shows
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)
# Past so many different scores in all groups together, the AUC takes them to five digits.
_EXACT_SCORES = 2_000_000


class _Totals(NamedTuple):
    sums: pl.DataFrame  # for each group, its keys and its sums
    scores: pl.DataFrame  # for each group and score, the weights of positives and of negatives


class _SumFigures(ColumnAggregate[_Totals]):
    """Group 0 is the whole table. The others are a condition's number, from 1, and the codes of `by`."""

    def __init__(
        self, loss: Loss, figures: Mapping[str, Figure], conditions: Sequence[str], by: Sequence[Feature]
    ) -> None:
        self._figures, self._conditions, self._by = figures, len(conditions), by
        terms = loss.task.terms if loss.task and "auc" in figures else {}
        self._ranking = [terms["score"], terms["is_positive"]] if terms else []
        self._weight, self._searched = loss.weight, loss.condition
        values = [sql for figure in figures.values() for sql in figure[:2]]
        self._values = list(
            dict.fromkeys(filter(None, [*values, *self._ranking, loss.weight, loss.condition]))
        )
        self.keys = ["condition", *(f"code_{place}" for place in range(len(by)))]
        self.columns = [
            *(feature.column.sql for feature in by),
            *(f"coalesce(CAST(({condition}\n) AS BOOLEAN), false)" for condition in conditions),
            *(f"CAST(({sql}) AS DOUBLE)" for sql in self._values),
        ]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> _Totals:
        codes = np.zeros((len(self._by), len(chunk)), np.int32)
        for feature, column, out in zip(self._by, chunk.columns, codes, strict=False):
            feature.encode(column, out)
        names = [*(f"in_{n}" for n in range(self._conditions)), *map(self._name, self._values)]
        table = pa.table(chunk.columns[len(self._by) :], names)
        rows = pl.DataFrame(table).with_columns(map(pl.Series, self.keys[1:], codes)).lazy()
        parts = [rows, *(rows.filter(f"in_{n}") for n in range(self._conditions))]
        sums, scores = [], []
        for number, part in enumerate(parts):
            by = self.keys[1:] if number else []
            keys = [
                pl.lit(number, pl.Int32).alias("condition"),
                *(pl.col(key) if number else pl.lit(0, pl.Int32).alias(key) for key in self.keys[1:]),
            ]
            summed = part.group_by(by).agg(**self._sums()) if by else part.select(**self._sums())
            sums.append(summed.select(*keys, pl.exclude(by)))
            if self._ranking:
                score, positive = map(self._column, self._ranking)
                weight = self._column(self._weight)
                weights = {"positives": positive * weight, "negatives": (1 - positive) * weight}
                scores.append(part.select(*keys, score=score, **weights).drop_nulls().drop_nans())
        return self._reduced(
            pl.concat(sums).collect(), pl.concat(scores).collect() if scores else pl.DataFrame()
        )

    def merge(self, first: _Totals, second: _Totals) -> _Totals:
        return self._reduced(pl.concat([first.sums, second.sums]), pl.concat([first.scores, second.scores]))

    def _reduced(self, sums: pl.DataFrame, scores: pl.DataFrame) -> _Totals:
        if self._ranking:
            scores = scores.group_by(*self.keys, "score").sum()
            if len(scores) > _EXACT_SCORES:
                scores = scores.group_by(*self.keys, pl.col("score").round_sig_figs(5)).sum()
        return _Totals(sums.group_by(self.keys).sum(), scores)

    def _name(self, sql: str) -> str:
        return f"value_{self._values.index(sql)}"

    def _column(self, sql: str | None) -> pl.Expr:
        return pl.col(self._name(sql)) if sql else pl.lit(1.0)

    def _sums(self) -> dict[str, pl.Expr]:
        sums = {"size": (self._column(self._searched).sum() if self._searched else pl.len()).cast(pl.Int64)}
        for name, (total, per, *_) in self._figures.items():
            # A row that lacks either part is in neither sum.
            a, b = (self._column(sql) * self._column(self._weight) for sql in (total, per))
            a, b = a + 0 * b, b + 0 * a
            moments = {"a": a, "b": b, "aa": a * a, "ab": a * b, "bb": b * b}
            moments |= {"magnitude": a.abs()} if name == "error_mean" else {}
            sums |= {f"{name}_{moment}": value.sum() for moment, value in moments.items()}
        return sums


class Measured(NamedTuple):
    groups: pl.DataFrame
    whole: dict[str, Any]  # the same figures for all rows
    scale: float  # the whole table's mean absolute error, by which lifts are divided
    keys: pl.DataFrame  # of each group: `condition`, from 1, and the codes `code_0`, `code_1`, …


def usual_figures(
    rows: Backend,
    loss: Loss,
    conditions: Sequence[str] = ("true",),
    by: Sequence[Feature] = (),
    only: Sequence[str] | None = None,
) -> Measured:
    """A row for each condition and each combination of the fixed bins of `by` that has rows in it.

    `rows` may include those that fail the loss's condition. `only` names the figures beside the error.
    """
    figures = figures_of(loss)
    if loss.task and "score" in loss.task.terms:  # its sums give the effective number of positives
        figures["auc"] = Figure(loss.task.terms["is_positive"])
    figures = {name: each for name, each in figures.items() if only is None or name in ("error_mean", *only)}
    aggregate = _SumFigures(loss, figures, conditions, by)
    sums, scores = rows.aggregate_columns(aggregate)
    if "auc" in figures:
        sums = sums.join(_auc(scores, aggregate.keys), on=aggregate.keys, how="left")
    sums = sums.sort(
        "condition", *(_in_order(key, each) for key, each in zip(aggregate.keys[1:], by, strict=True))
    )
    with np.errstate(all="ignore"):
        found = {name: _ratio(sums, name, figure) for name, figure in figures.items()}
        if "auc" in found:
            found["auc"] = _auc_with_interval(sums)
        if "mse" in found:
            found["rmse"] = np.sqrt(found["mse"].clip(0))
        error, low, high = found.pop("error_mean")
        scale = sums["error_mean_magnitude"].to_numpy()[0] / sums["error_mean_b"].to_numpy()[0]
        lift = (error + (scale - max(error[0], 0))) / scale
    words = [_words(conditions, by, *keys) for keys in sums.select(aggregate.keys).rows()]
    frame = pl.DataFrame(
        {
            "description": [each.description for each in words],
            "size": sums["size"],
            **{"error_mean": error, "lift": lift, "ci_low": low, "ci_high": high},
            **{name: own[0] for name, own in found.items()},
            **{
                f"{name}_{end}": own[side]
                for name, own in found.items()
                for side, end in ((1, "low"), (2, "high"))
            },
            "where": [each.where for each in words],
        }
    ).fill_nan(None)
    return Measured(
        frame[1:], frame.row(0, named=True), float(np.nan_to_num(scale)), sums[1:, aggregate.keys]
    )


def _in_order(key: str, feature: Feature) -> pl.Expr:
    """Bins by their values, then all other values, then NULL."""
    codes = list(range(1, feature.other))
    order = [
        *(sorted(codes, key=feature.value_of) if feature.kind == "category" else codes),
        feature.other,
        0,
    ]
    return pl.col(key).replace_strict(order, range(len(order)))


def _words(conditions: Sequence[str], by: Sequence[Feature], number: int, *codes: int) -> Wording:
    condition = conditions[number - 1] if number else "true"
    # The line break ends any comment in a user's condition.
    enclosed = f"({condition}\n)" if "--" in condition else f"({condition})"
    if not (number and by):
        return Wording("", ALL_ROWS if condition == "true" else condition, condition)
    parts = [Wording("", condition, enclosed)] * (condition != "true") + [
        word(feature, Predicate(0, ((code, OPEN if code == feature.other else code),)))
        for feature, code in zip(by, codes, strict=True)
    ]
    return Wording("", *(" AND ".join(part[field] for part in parts) for field in (1, 2)))


def _ratio(sums: pl.DataFrame, name: str, figure: Figure) -> Array:
    """Three rows: the figure and the ends of its interval. Rows are taken as independent."""
    a, b, aa, ab, bb = (sums[f"{name}_{moment}"].to_numpy() for moment in ("a", "b", "aa", "ab", "bb"))
    b = np.where(b > 0, b, np.nan)
    mean, effective_rows = a / b, b * b / bb
    if figure.is_share:
        return np.array([mean, *wilson(mean, 1, _Z**2 / effective_rows)])
    variance = np.maximum(aa - mean * (2 * ab - mean * bb), 0) / b**2
    variance = np.where(effective_rows > 1 + 1e-9, variance * effective_rows / (effective_rows - 1), np.nan)
    if figure.is_signed:
        return np.array([mean, mean - _Z * np.sqrt(variance), mean + _Z * np.sqrt(variance)])
    top = np.where(mean > 0, mean + variance * effective_rows / mean, np.nan)
    return np.array([mean, *np.where(mean > 0, wilson(mean, top, _Z**2 / effective_rows), 0 * variance)])


def _auc(scores: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The chance that a positive has a higher score than a negative; a tie counts half."""
    positives, negatives = pl.col("positives"), pl.col("negatives")
    pairs = (positives * (negatives.cum_sum() - negatives / 2)).sum()
    return scores.sort("score").group_by(keys).agg(auc=pairs / positives.sum() / negatives.sum())


def _auc_with_interval(sums: pl.DataFrame) -> Array:
    """Wilson's interval, with as many trials as give Hanley and McNeil's variance."""
    auc, a, b, aa, bb = (sums[name].to_numpy() for name in ("auc", "auc_a", "auc_b", "auc_aa", "auc_bb"))
    positives, negatives = a * a / aa, (b - a) ** 2 / (bb - aa)
    spread = 1 + (positives - 1) * (1 - auc) / (2 - auc) + (negatives - 1) * auc / (1 + auc)
    return np.array([auc, *wilson(auc, 1, _Z**2 * spread / positives / negatives)])
