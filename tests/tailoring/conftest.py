import numpy as np
import polars as pl
import pytest


@pytest.fixture
def make():
    """Makes rows with a unique `row`, and a `kind` of a, b or c in the given shares; the rest is z."""

    def make(rows=2000, shares=(0.2, 0.2, 0.2), start=0):
        kinds = np.array(list("abcz"))[np.searchsorted(np.cumsum(shares) * rows, np.arange(rows) + 0.5)]
        numbers = np.arange(start, start + rows)
        return pl.DataFrame({"row": numbers, "kind": kinds, "x": numbers % 10})

    return make
