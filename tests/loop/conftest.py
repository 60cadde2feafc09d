import numpy as np
import polars as pl
import pytest

from sqlslice.loop import Task
from sqlslice.tailoring import Source


def make_rows(count, seed, rare=0.2):
    """The shop 'rare' follows a rule of its own, which a model learns only from its rows."""
    generator = np.random.default_rng(seed)
    shop = generator.choice(["north", "south", "rare"], count, p=[(1 - rare) / 2, (1 - rare) / 2, rare])
    x = generator.random(count)
    y = np.where(shop == "rare", 5 - 4 * x, x) + generator.normal(0, 0.1, count)
    return pl.DataFrame({"shop": shop, "x": x, "z": generator.random(count), "y": y})


@pytest.fixture
def rows():
    return make_rows


@pytest.fixture
def task():
    def make(change=lambda rows: rows, **keys):
        defaults = {
            "target": "y",
            "train": change(make_rows(400, 1, rare=0)),
            "validation": change(make_rows(400, 2)),
            "test": change(make_rows(400, 3)),
            "sources": [
                Source(change(make_rows(1500, 4, rare=0.1)), "cheap", 0.1),
                Source(change(make_rows(1500, 5, rare=0.6)), "dear", 0.7),
            ],
            "quotas": {"rows": 40},
            "rounds": 2,
            "search": {"k": 2, "max_level": 2},
            "xgboost": {"n_estimators": 10, "learning_rate": 0.3, "n_jobs": 1},
        }
        return Task(**defaults | keys)

    return make
