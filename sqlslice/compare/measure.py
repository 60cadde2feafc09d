"""The size and mean error of given slices, in SQL."""

from collections.abc import Iterable, Sequence

import polars as pl

from sqlslice.execution.session import Session

_SLICES_PER_SCAN = 200
_MEASURES = {"where": pl.String, "size": pl.Int64, "error_mean": pl.Float64}


def with_errors(
    session: Session, relation: str, columns: Iterable[str], error: str, condition: str | None
) -> str:
    """A relation that `measure` can read."""
    terms = {"relation": relation, "columns": list(columns), "error": error, "condition": condition}
    return f"(\n{session.render('compare/with_errors', **terms)}\n)"


def measure(session: Session, relation: str, conditions: Sequence[str]) -> pl.DataFrame:
    """`where`, `size` and `error_mean` for each condition, in order. Without rows, the mean is null."""
    figures: list[object] = []
    for start in range(0, len(conditions), _SLICES_PER_SCAN):
        some = conditions[start : start + _SLICES_PER_SCAN]
        figures += session.rows("compare/measure", relation=relation, conditions=some)[0]
    return pl.DataFrame([list(conditions), figures[::2], figures[1::2]], _MEASURES, orient="col")


def lift(overall_mean: float) -> pl.Expr:
    """Null where all errors are 0."""
    return (pl.col("error_mean") / overall_mean if overall_mean else pl.lit(None, pl.Float64)).alias("lift")
