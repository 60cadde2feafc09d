import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def scored():
    """A classifier that is worse in the west: labels `y` of 0 and 1, and their probabilities `p`."""
    rng = np.random.default_rng(0)
    region, y = rng.choice(["east", "north", "south", "west"], 600), rng.integers(0, 2, 600)
    wrong = rng.random(600) < np.where(region == "west", 0.45, 0.05)
    sure = rng.uniform(0.505, 0.97, 600).round(3)
    return pl.DataFrame({"region": region, "y": y, "p": np.where((y == 1) != wrong, sure, 1 - sure).round(3)})
