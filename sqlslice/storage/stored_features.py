"""Features and predicates as the tables `features` and `predicates`, and the view `binned`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sqlslice.execution.session import Session
from sqlslice.features.columns import Column
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import Predicate, Predicates
from sqlslice.features.wording import Wording
from sqlslice.storage.tables import read_table, write_table

_FEATURES = pl.Schema(
    {
        "feature_id": pl.Int32(),
        "feature": pl.String(),
        "kind": pl.String(),
        "sql_type": pl.String(),
        "bins": pl.Int32(),
        "borders": pl.List(pl.String),
        "borders_given": pl.Boolean(),
        "use": pl.String(),
        "points": pl.List(pl.String),
        "expression": pl.String(),
        "derived_from": pl.String(),
    }
)


def write_features(session: Session, features: Sequence[Feature], rows_are_here: bool) -> None:
    def texts(column: Column, keys: list) -> list[str]:
        return keys if column.family == "text" else list(map(column.show, keys))

    rows = [
        (
            *(number, each.name, each.kind, each.column.sql_type, len(each.fixed_edges) - 1),
            *(texts(each.column, each.borders) if each.kind == "range" else None, each.given, each.use),
            texts(each.column, each.points),
            *(each.column.expression, each.column.derived_from),
        )
        for number, each in enumerate(features)
    ]
    write_table(session, "features", pl.DataFrame(rows, _FEATURES, orient="row").to_arrow(), replace=True)
    session.run("storage/create_binned_view", features=features if rows_are_here else [])


def read_features(session: Session) -> list[Feature]:
    features = []
    for row in read_table(session, "features").sort("feature_id").iter_rows(named=True):
        column = Column(row["feature"], row["sql_type"], row["expression"], row["derived_from"])
        points, borders = (list(map(column.parse, row[name] or [])) for name in ("points", "borders"))
        features.append(Feature(column, row["kind"], points, borders, row["use"], row["borders_given"]))
    return features


def write_predicates(session: Session, predicates: Predicates, words: pl.DataFrame) -> None:
    numbers = {"predicate_id": np.arange(len(predicates), dtype=np.int32), "feature_id": predicates.feature}
    codes = {"low_code": predicates.low, "high_code": predicates.high}
    table = pl.DataFrame(numbers | words.to_dict() | codes).to_arrow()
    write_table(
        session, "predicates", table.append_column("code_ranges", predicates.runs_as_arrow()), replace=True
    )


def read_predicates(session: Session) -> tuple[Predicates, pl.DataFrame]:
    """The predicates, and their words."""
    rows = read_table(session, "predicates").sort("predicate_id")
    listed = [
        Predicate(feature, tuple(map(tuple, runs)))
        for feature, runs in rows.select("feature_id", "code_ranges").rows()
    ]
    return Predicates(listed), rows.select(Wording._fields)
