"""A compiled AND and popcount loop: about the least that counting a slice's rows in bitmaps can cost."""

import itertools
import sys

import numba
import numpy as np
from numba.extending import intrinsic

from benchmarks.harness.child import emit
from benchmarks.harness.timing import median_of, timed

MOST_CANDIDATES = 100_000


@intrinsic
def popcount(typing_context, word):
    return numba.int64(numba.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@numba.njit(parallel=True)
def count_rows(bitmaps, candidates):
    """Count the rows of each candidate, a row of two or three predicates."""
    sizes = np.zeros(len(candidates), np.int64)
    for place in numba.prange(len(candidates)):
        candidate = candidates[place]
        first, second, last = bitmaps[candidate[0]], bitmaps[candidate[1]], bitmaps[candidate[-1]]
        size = 0
        if len(candidate) == 2:
            for word in range(len(first)):
                size += popcount(first[word] & second[word])
        else:
            for word in range(len(first)):
                size += popcount(first[word] & second[word] & last[word])
        sizes[place] = size
    return sizes


def nanoseconds_per_word(bitmaps: np.ndarray, level: int) -> float:
    combinations = itertools.combinations(range(len(bitmaps)), level)
    candidates = np.array(list(itertools.islice(combinations, MOST_CANDIDATES)))
    first_size = count_rows(bitmaps, candidates[:1])[0]  # Compiles the loop.
    if first_size != np.bitwise_count(np.bitwise_and.reduce(bitmaps[candidates[0]])).sum():
        raise SystemExit("The compiled loop counts wrongly.")
    seconds, _ = median_of(lambda: timed(count_rows, bitmaps, candidates))
    return seconds * 1e9 / len(candidates) / bitmaps.shape[1]


if __name__ == "__main__":
    predicates, words = map(int, sys.argv[1:])
    random_bitmaps = np.random.default_rng(0).integers(0, 2**64, (predicates, words), dtype=np.uint64)
    emit(**{f"level {level}": nanoseconds_per_word(random_bitmaps, level) for level in (2, 3)})
