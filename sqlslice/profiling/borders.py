"""The borders of an ordered column's bins: at quantiles, at equal widths, or as the user gave them."""

import datetime
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from sqlslice.errors import OptionError
from sqlslice.features.columns import TIME_UNITS, Column
from sqlslice.profiling.quantiles import Histogram


def quantile_borders(histogram: Histogram, bins: int) -> list[Any]:
    buckets, hits = np.unique(np.append(0, histogram.buckets_at(histogram.ranks(bins))), return_counts=True)
    # A value that spans several quantiles gets a bin to itself, so zero stands apart from non-zero.
    borders = np.union1d(buckets, buckets[hits > 1] + 1)
    return histogram.low[borders[(borders > 0) & (borders < len(histogram.low))]].tolist()


def width_borders(column: Column, finite_ends: tuple[Any, Any], bins: int) -> list[Any]:
    low, high = map(Fraction, finite_ends)
    borders = {_nearest_key(column, low + (high - low) * step / bins) for step in range(1, bins)}
    return sorted(border for border in borders if border > low)


def given_borders(column: Column, borders: Sequence[Any]) -> list[Any]:
    try:
        return sorted({_nearest_key(column, _as_number(column, border)) for border in borders})
    except (ValueError, TypeError, OverflowError) as error:
        example = "'2024-06-01'" if column.family == "time" else "2.5"
        raise OptionError(
            f"The borders of {column.name!r} are {list(borders)!r}; expected finite values of type "
            f"{column.sql_type}, such as {example}."
        ) from error


def _nearest_key(column: Column, number: Fraction) -> Any:
    """The key at which a bin that starts at this number starts."""
    if column.family != "float":
        return math.ceil(number)
    return float(np.float32(float(number))) if column.sql_type == "FLOAT" else float(number)


def _as_number(column: Column, border: Any) -> Fraction:
    if isinstance(border, datetime.timedelta):
        return Fraction(border.total_seconds())
    if column.family != "time":
        return Fraction(border.item() if isinstance(border, np.generic) else border)
    day = "1970-01-01 " if column.sql_type == "TIME" else ""
    moment = datetime.datetime.fromisoformat(f"{day}{border}")
    since_epoch = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - datetime.datetime.fromtimestamp(
        0, datetime.UTC
    )
    nanoseconds = since_epoch // datetime.timedelta(microseconds=1) * 1000
    return Fraction(
        nanoseconds, int(np.array(1, f"m8[{TIME_UNITS[column.sql_type]}]").astype("m8[ns]").astype(int))
    )
