"""Borders that a person would write: round numbers, whole hours and midnights."""

from collections.abc import Iterator

import numpy as np

from sqlslice.arrays import Array
from sqlslice.features.columns import TIME_UNITS, Column

_CLOCK_SECONDS = (86_400, 21_600, 3_600, 900, 300, 60, 10, 1)
_FLOAT_DIGITS = 15


def roundest(column: Column, above: Array, at_most: Array) -> tuple[Array, Array]:
    """For pairs of finite keys: the roundest key above the first and at most the second, and how round it is.

    The rank of roundness is 0 for the roundest kind of key, such as a multiple of the largest step.
    """
    keys, ranks = at_most.copy(), np.full(len(at_most), np.inf)
    pending = np.arange(len(keys))
    largest = max(float(np.abs([above, at_most]).max(initial=0)), 1e-300)
    for rank, (step, divisor) in enumerate(_steps(column, largest)):
        ends = at_most[pending]
        if column.family == "float":
            multiples = np.rint(ends * divisor / step)
            multiples -= _as_key(column, multiples * step / divisor) > ends
            rounded = _as_key(column, multiples * step / divisor)
        else:
            rounded = ends // step * step
        found = rounded > above[pending]
        keys[pending[found]], ranks[pending[found]] = rounded[found], rank
        if not len(pending := pending[~found]):
            break
    return keys + keys.dtype.type(0), ranks  # adding zero turns -0.0 into 0.0


def _as_key(column: Column, values: Array) -> Array:
    return values.astype(np.float32).astype(float) if column.sql_type == "FLOAT" else values


def _steps(column: Column, largest: float) -> Iterator[tuple[float, float]]:
    """From coarse to fine, as fractions, since 3 / 10 is the float nearest to 0.3 and 3 * 0.1 is not."""
    top = int(np.log10(largest)) + 1
    if column.family == "time":
        per_day = int(np.timedelta64(1, "D") / np.timedelta64(1, TIME_UNITS[column.sql_type]))  # type: ignore[call-overload]
        steps = [per_day * seconds // 86_400 for seconds in _CLOCK_SECONDS]
        yield from (
            (step, 1) for step in (*steps, *(steps[-1] // 10**digits for digits in range(1, 10))) if step
        )
    elif column.family == "float":
        for power in range(min(top, 300), max(top - _FLOAT_DIGITS, -300), -1):
            yield from ((digit * 10.0 ** max(power - 1, 0), 10.0 ** max(1 - power, 0)) for digit in (10, 5))
    else:
        yield from ((digit * 10**power, 1) for power in range(min(top, 17), -1, -1) for digit in (5, 1))
