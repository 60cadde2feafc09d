import numpy as np
import polars as pl
import pytest
from polars import col

import sqlslice


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    region, y = rng.choice(["east", "west"], 2500), rng.integers(0, 2, 2500)
    p = (0.5 + (y - 0.5) * rng.uniform(np.where(region == "west", -0.5, 0), 1)).round(3)
    return pl.DataFrame({"region": region, "y": y, "p": p}).select(
        doc=pl.struct("region", target=col("y").replace_strict({0: "legit", 1: "fraud"})),
        Chances=pl.concat_list("p", 1 - col("p")),
        twin=1 - col("y"),
    )


@pytest.mark.parametrize("prediction", ["chances", "chances[1]"])
def test_spark_infers_the_same_task_and_leakage(rows, in_spark, prediction):
    options = {"label": "doc.target", "prediction": prediction, "max_level": 1}
    local, remote = sqlslice.find(rows, **options), sqlslice.find(in_spark(rows, parts=3), **options)
    assert (remote.notes, remote.error_mean) == (local.notes, pytest.approx(local.error_mean))
    assert remote.slices["description"].to_list() == ["doc.region = 'west'"]
    assert any("'twin' is left out as leakage" in note for note in remote.notes)
