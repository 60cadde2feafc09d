"""Runs commands in this process, in an empty folder with a small table."""

import json
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from sqlslice.cli import main


class Ending(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Each string is split at spaces; a list is taken as it is."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def command(*parts):
        status = main([word for part in parts for word in (part.split() if isinstance(part, str) else part)])
        return Ending(status, *capsys.readouterr())

    return command


@pytest.fixture
def rows(tmp_path):
    """Also written as rows.parquet. The model fails on the old in Oslo."""
    rng = np.random.default_rng(0)
    city, age = rng.choice(["Oslo", "Lima", "Pune"], 1200), rng.integers(20, 80, 1200)
    loss = (rng.random(1200) < np.where((city == "Oslo") & (age >= 55), 0.8, 0.05)) * 1.0
    frame = pl.DataFrame(
        {"id": range(1200), "city": city, "age": age, "zone": rng.integers(0, 4, 1200), "loss": loss}
    )
    frame.write_parquet(tmp_path / "rows.parquet")
    return frame


@pytest.fixture
def stored(run, rows):
    """The JSON of the search that made a.duckdb."""
    return run("find rows.parquet --error loss --id id --db a.duckdb --format json").json
