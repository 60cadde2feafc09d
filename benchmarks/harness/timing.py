"""Wall-clock timing. Only the standard library is used, because the peers' interpreter imports this too."""

import statistics
import time
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def timed(call: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[float, T]:
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - start, result


def median_of(measure: Callable[[], tuple[float, T]], most: int = 5, budget: float = 6) -> tuple[float, T]:
    """Return the median seconds and the last result of up to `most` runs; none starts after `budget` s."""
    deadline = time.perf_counter() + budget
    runs = [measure()]
    while len(runs) < most and time.perf_counter() < deadline:
        runs.append(measure())
    return statistics.median(seconds for seconds, _ in runs), runs[-1][1]
