import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend
from sqlslice.tasks.empty_list import explain_empty


def explained(y, p, **options):
    with sqlslice.connect() as db, ExecutionContext(db.session.sibling()) as context:
        db.load(pl.DataFrame({"x": "a", "y": y, "p": p}), **options or {"label": "y", "prediction": "p"})
        dataset = db.dataset()
        rows = DuckDBBackend(db.session, context, "sqlslice.data", dataset.types)
        return explain_empty(dataset.options, dataset.loss, rows)


@pytest.mark.parametrize("loss", ["zero-one", "false-negative"])
def test_a_threshold_that_misses_the_positives(loss):
    y, p = [1] * 100 + [0] * 900, [0.6] + [0.3] * 99 + [0.05] * 900
    [note] = explained(y, p, label="y", prediction="p", loss=loss)
    assert "The threshold 0.5 misses 99% of the 100 positives" in note
    assert "lower threshold=, or loss='log'" in note
    assert explained(y, p, label="y", prediction="p", loss=loss, threshold=0.2) == []


def test_a_threshold_that_flags_the_negatives():
    [note] = explained([1, 0] * 50, [90, 40] * 50, label="y", prediction="p", threshold=0.5)
    assert "flags 100% of the 50 negatives" in note
    assert "log" not in note


def test_outliers_that_swamp_the_loss():
    y = np.random.default_rng(0).normal(size=1000)
    assert explained(y, 0.5) == []
    y[:3] = 1000
    [note] = explained(y, 0.5)
    assert "Just 3 rows hold 99% of all error" in note
    assert "loss='absolute'" in note
    assert "error='sqrt(y)'" in explained(y**2, 0.5, error="y")[0]
    assert explained(y * 0, 0.5, error="y") == []
