"""How the slices of two runs differ."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from sqlslice.backends.moments import DEVIATIONS
from sqlslice.compare.figures import FIGURES
from sqlslice.compare.past import Past
from sqlslice.compare.wording import between_runs
from sqlslice.errors import DatabaseError
from sqlslice.execution.session import Session
from sqlslice.result import Result
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.ids import key_of
from sqlslice.storage.tracking import ALL_ROWS

# A mean error has moved if it changed by this share of its size, and by so many standard errors.
_LEAST_CHANGE, _LEAST_Z = 0.02, 3
_FIGURES = (*FIGURES, "score")
_SIDES = ("before", "after")
_COLUMNS = {
    "change": pl.String,
    "description": pl.String,
    **{
        f"{name}_{side}": pl.Int64 if name in ("rank", "size") else pl.Float64
        for name in ("rank", *_FIGURES)
        for side in _SIDES
    },
    "run_before": pl.Int64,
    "run_after": pl.Int64,
    "where": pl.String,
    "moved": pl.Boolean,
    "finding_id": pl.Int64,
    "name": pl.String,
    "first_day": pl.Date,
    "description_before": pl.String,
    "where_before": pl.String,
    "note": pl.String,
}

Row = dict[str, Any]
Pair = tuple[Row, Row]


def diff_runs(session: Session, dataset: Dataset, before: int | None, after: int | None) -> pl.DataFrame:
    """A row for each finding that either run lists and for each kept slice, with its figures in both."""
    past = Past(session, dataset)
    second = past.run(after)["run_id"]
    if before is None and second == 1:
        raise DatabaseError("There is no run before run 1 to compare it with. Run update or find first.")
    first = past.run(second - 1 if before is None else before)["run_id"]
    tracked = [past.tracked(run_id, run_id) for run_id in (first, second)]
    replaced = len({own.filter(finding_id=ALL_ROWS)["first_run"][0] for own in tracked}) > 1
    start, end = sorted((first, second))
    inserted, deleted, rescored = past.changed(start, end)

    old, new = _paired(*tracked)
    slices = {**new, **{key: row for key, row in old.items() if key not in new}}
    conditions = [row["where"] for row in (*new.values(), *old.values())]
    if not (replaced or inserted or deleted or rescored):
        tracked = [_with_slices_of(own, other) for own, other in zip(tracked, tracked[::-1], strict=True)]
    earlier = _by_condition(past.figures(tracked[0], [row["where"] for row in slices.values()]))
    # Where the new wording cannot be measured at the first run, the old one may be at the second.
    later = _by_condition(past.figures(tracked[1], conditions))

    # Only one condition at both runs shows whether the error moved, and not just a border.
    pairs = {
        key: (earlier[where], later[where])
        for key, row in slices.items()
        for where in (old.get(key, row)["where"], row["where"])
        if where in earlier and where in later
    }
    changed = math.inf if replaced else inserted + deleted + 2 * rescored
    nested = not (replaced or rescored or (inserted and deleted))
    moves = _moves(past, pairs, changed, nested, paired=bool(key_of(dataset.options)))
    note = between_runs(
        past.run(first), past.run(second), past.runs["operation"][start:end].to_list(), replaced
    )

    def line(key: object, row: Row) -> Row:
        was, now = old.get(key, {}), new.get(key, {})
        own = earlier.get(row["where"], was), later.get(row["where"], now)
        move = {1: "worse", -1: "better"}.get(moves.get(key, 0), "same")
        return {
            **row,
            "change": move if row["name"] or (was and now) else "new" if now else "gone",
            **{
                f"{name}_{side}": of.get(name)
                for name in _FIGURES
                for side, of in zip(_SIDES, own, strict=True)
            },
            **{f"{name}_before": was.get(name) for name in ("rank", "description", "where")},
            "rank_after": now.get("rank"),
            "run_before": first,
            "run_after": second,
            "moved": bool(moves[key]) if key in moves else None,
            "note": note,
        }

    return pl.DataFrame([line(key, row) for key, row in slices.items()], _COLUMNS)


def trace_slices(session: Session, dataset: Dataset, result: Result, run_ids: Iterable[int]) -> pl.DataFrame:
    """The figures of a result's slices at each of these runs, as far as they can be told."""
    past, slices = Past(session, dataset), result.slices.select("where", "description")
    figures = [
        past.figures(past.tracked(run_id, run_id), slices["where"].to_list()).select(
            "where", "rank", *_FIGURES, "run_id"
        )
        for run_id in run_ids
    ]
    return pl.concat(figures).join(slices, on="where")


def _paired(*tracked: pl.DataFrame) -> tuple[dict[Any, Row], dict[Any, Row]]:
    """The listed and kept slices of two runs, under one key if they share a name, condition or finding."""
    old, new = (
        {(row["name"], row["where"]): row for row in own.to_dicts() if row["rank"] or row["name"]}
        for own in tracked
    )
    reworded = {row["finding_id"]: key for key, row in new.items() if row["rank"] and key not in old}
    return {key if key in new else reworded.get(row["finding_id"], key): row for key, row in old.items()}, new


def _with_slices_of(own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """For two runs on the same rows."""
    return pl.concat([own, other.with_columns(run_id=pl.lit(own["run_id"][0], pl.Int64))])


def _by_condition(figures: pl.DataFrame) -> dict[str, Row]:
    rows = figures.with_columns(variance=DEVIATIONS / pl.col("mass") ** 2).to_dicts()
    return {row["where"]: row for row in rows}


def _moves(past: Past, pairs: dict[Any, Pair], changed: float, nested: bool, paired: bool) -> dict[Any, int]:
    """For each slice, 1 if its error rose, -1 if it fell, and 0 if the change is slight or may be chance.

    The two means share most of their rows, so their difference varies far less than either. At most `changed`
    rows are on one side only, and if the tables are `nested`, one side has all rows of the other.
    """

    def move(first: Row, second: Row, covariance: float) -> int:
        change = second["error_mean"] - first["error_mean"]
        variance = first["variance"] + second["variance"] - 2 * covariance
        return int(math.copysign(change**2 >= _LEAST_Z**2 * variance, change))

    def least_covariance(first: Row, second: Row) -> float:
        sizes = first["size"], second["size"]
        shared = min(sizes) if nested else max((sum(sizes) - changed) / 2, 0)
        return shared * math.sqrt(first["variance"] / sizes[0] * second["variance"] / sizes[1])

    visible = {key: pair for key, pair in pairs.items() if _is_visible(*pair)}
    moves = dict.fromkeys(pairs, 0) | {
        key: move(*pair, least_covariance(*pair)) for key, pair in visible.items()
    }
    # Pairing rows by their id tells more, such as that every error fell a little, but it reads them.
    unsure = {key: pair for key, pair in visible.items() if not moves[key]} if paired and not nested else {}
    runs = [row["run_id"] for row in next(iter(unsure.values()), ())]
    conditions = [first["where"] for first, _ in unsure.values()]
    for run_id in runs:
        conditions = past.measurable(run_id, conditions)
    if unsure := {key: pair for key, pair in unsure.items() if pair[0]["where"] in conditions}:
        means = {run: [pair[side]["error_mean"] for pair in unsure.values()] for side, run in enumerate(runs)}
        shared = past.shared_deviations(conditions, means)
        for (key, (first, second)), total in zip(unsure.items(), shared, strict=True):
            moves[key] = move(first, second, total / first["mass"] / second["mass"])
    return moves


def _is_visible(first: Row, second: Row) -> bool:
    if first["error_mean"] is None or second["error_mean"] is None:
        return False
    typical = (first["magnitude"] + second["magnitude"]) / (first["mass"] + second["mass"])
    return abs(second["error_mean"] - first["error_mean"]) > _LEAST_CHANGE * typical
