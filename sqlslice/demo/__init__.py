"""Real data that ships with the package, so that examples run offline."""

from pathlib import Path


def flights() -> Path:
    """Return the path of a Parquet sample of the flights that left New York City in 2013.

    `arr_delay` is the label in minutes, `predicted_delay` is an XGBoost model's out-of-fold prediction
    of it, and `id` is the key. Every other column is known before departure. See CREDIT.md beside it.
    """
    return Path(__file__).with_name("flights.parquet")
