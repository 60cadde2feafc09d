"""Splits the rows into two periods, and finds the features that only tell the time."""

import datetime
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from sqlslice.backends.backend import Backend
from sqlslice.backends.moments import grouped
from sqlslice.errors import DataError, OptionError, option, option_name
from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier
from sqlslice.features.feature import Feature
from sqlslice.options.checks import expect
from sqlslice.options.data import expect_duration
from sqlslice.storage.dataset import Dataset

DEFAULT_PERIOD = "7 days"
_HOUR, _DAY = 3600 * 10**6, 86_400 * 10**6
# With fewer rows in a step than this, a column may have one value in each by chance.
_ROWS_PER_STEP = 5


class Periods(NamedTuple):
    """All in SQL on a row."""

    time: str  # in microseconds since 1970
    within: str  # whether it lies in either period
    later: str
    step: str  # the number of its day, or of its hour if the earlier period is shorter than three days


def split_periods(
    session: Session, dataset: Dataset, rows: Backend, since: object, period: str | None
) -> Periods:
    if not dataset.options.time:
        raise OptionError(
            f"changes compares periods, but the data was loaded without {option_name('time')}. Load it again "
            f"with {option_name('time')} naming a date or timestamp column."
        )
    if period is not None:
        expect_duration("period", period)
    time = f"epoch_us({identifier(dataset.options.time)})"
    ends: Any = {"oldest": (pl.col("time"), "min"), "newest": (pl.col("time"), "max")}
    oldest, newest = (
        grouped(rows, {"all": "0"}, {"time": time}, ends).select(pl.min("oldest"), pl.max("newest")).row(0)
    )
    if newest is None:
        raise DataError("No row has both a time and a label, so there are no periods to compare.")
    terms = {"since": None, "period": period or DEFAULT_PERIOD}
    if since is not None:
        terms = {"since": str(since) or "never", "period": period}
    [(start, middle, end)] = session.rows("compare/period_borders", newest=newest, **terms)
    expect("since", since, middle is not None, "a date or a time, such as '2024-05-20'")
    if not oldest < middle <= newest:
        given = option("period", terms["period"]) if since is None else option("since", str(since))
        advice = "a shorter period" if since is None else "a day between them"
        raise DataError(
            f"With {given} one period is empty: the labelled rows go from {moment(oldest, dataset)} to "
            f"{moment(newest, dataset)}. Choose {advice}."
        )
    start, end = max(oldest, oldest if start is None else start), newest + 1 if end is None else end
    step = _DAY if middle - start > 2 * _DAY else _HOUR
    return Periods(
        time, f"{time} >= {start} AND {time} < {end}", f"({time} >= {middle})", f"{time} // {step}"
    )


def moment(microseconds: int, dataset: Dataset) -> datetime.date:
    """A time as the data has it: a date, or a time in UTC."""
    time = datetime.datetime(1970, 1, 1) + datetime.timedelta(microseconds=microseconds)
    return time.date() if dataset.types[str(dataset.options.time)] == "DATE" else time


def following_time(features: Sequence[Feature], rows: Backend, periods: Periods) -> list[Feature]:
    """Those that set the periods apart by themselves, as a month, a week's number or a running id does."""
    values = {f"hash_{place}": f"hash({each.column.sql})" for place, each in enumerate(features)}
    for place, column in enumerate(each.column for each in features):
        if column.is_ordered:
            sql = f"epoch({column.sql})" if column.family == "time" else column.sql
            values[f"value_{place}"] = f"CAST({sql} AS DOUBLE)"
    ends: Any = {f"{name}_{end}": (pl.col(name), end) for name in values for end in ("min", "max")}
    steps = grouped(rows, {"later": periods.later, "step": periods.step}, values, ends)
    before, after = (steps.filter(later=later) for later in (False, True))

    def is_set_by_the_step(name: str) -> bool:
        steady = (
            len(rows) >= _ROWS_PER_STEP * len(steps) and (steps[f"{name}_min"] == steps[f"{name}_max"]).all()
        )
        return steady and set(before[f"{name}_min"]) != set(after[f"{name}_min"])

    def moves_on(name: str) -> bool:
        ranges = [
            side.select(pl.min(f"{name}_min"), pl.max(f"{name}_max")).row(0) for side in (before, after)
        ]
        (low, high), (later_low, later_high) = ranges
        return None not in (low, later_low) and later_low > (low + high) / 2 and later_high > high

    return [
        feature
        for place, feature in enumerate(features)
        if is_set_by_the_step(f"hash_{place}") or (feature.column.is_ordered and moves_on(f"value_{place}"))
    ]
