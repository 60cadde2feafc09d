"""Real data that ships with the package, so that examples run offline."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def flights() -> Path:
    """Return the path of a Parquet sample of the flights that left New York City in 2013.

    `arr_delay` is the label in minutes, `predicted_delay` is an XGBoost model's out-of-fold prediction
    of it, and `id` is the key. Every other column is known before departure. See CREDIT.md beside it.
    """
    return Path(__file__).with_name("flights.parquet")


def release() -> "pl.DataFrame":
    """The flights with `new_prediction`, where a planted bug adds 25 minutes to a carrier's long flights."""
    import polars as pl

    affected = (pl.col("carrier") == "B6") & (pl.col("distance") >= 1000)
    return pl.read_parquet(flights()).with_columns(new_prediction=pl.col("predicted_delay") + 25 * affected)
