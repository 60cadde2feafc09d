"""Every path that evaluates a condition selects the same rows, with NaN, NULL, time zones and collations."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.tailoring import Source, acquire

SEARCH = {"k": 500, "alpha": 1, "max_level": 1, "min_support": 5, "distinct": False, "learn": False}
COLUMNS = {"error": "error", "id": "id", "bins": 3}


def awkward_rows(seed, count=300):
    """Errors are high in different places for each seed, and always among the missing values."""
    rng = np.random.default_rng(seed)
    x, hours, names = rng.normal(size=count), rng.integers(0, 72, count), rng.choice(["a", "A", "b"], count)
    nan, null, timeless, nameless = (np.flatnonzero(rng.random(count) < 0.08) for _ in range(4))
    error = 1.0 + 3 * (x * (-1) ** seed > 0.5) + 3 * (hours // 24 == seed % 3) + 3 * (names == "aA"[seed % 2])
    error[[*nan, *null, *timeless, *nameless]] += 2
    start = int(dt.datetime(2024, 3, 9, tzinfo=dt.UTC).timestamp())  # the night before clocks change
    times = pl.Series((start + hours * 3600) * 10**6).scatter(timeless, None)
    return pl.DataFrame(
        {
            "id": range(count),
            "x": pl.Series(x).scatter(nan, np.nan).scatter(null, None if seed % 2 else np.nan),
            "t": times.cast(pl.Datetime("us", "Asia/Tokyo")),
            "name": pl.Series(names).scatter(nameless, None),
            "error": error,
        }
    )


@pytest.fixture
def client():
    """A user's own DuckDB, in a zone that is neither UTC nor the data's."""
    with duckdb.connect() as connection:
        connection.execute("SET GLOBAL TimeZone = 'America/Los_Angeles'")
        yield connection


def saved(frame, form, client, folder):
    """The rows as sqlslice is given them, and as the client names them."""
    client.register("frame", frame)
    if form in ("polars", "pyarrow"):
        frame.write_parquet(folder / "rows.parquet", use_pyarrow=form == "pyarrow")
        return folder / "rows.parquet", f"'{folder}/rows.parquet'"
    if form == "collated":
        client.execute("CREATE TABLE collated AS SELECT * REPLACE (name COLLATE NOCASE AS name) FROM frame")
        # A collation of the client's own table applies to any text that it compares, so it asks the frame.
        return client.table("collated"), "frame"
    return frame, "frame"


def slices_of(result, frame):
    """Each slice's rank, condition and ids. The ids are taken in UTC, with NULL for NaN."""
    with duckdb.connect() as plain:
        plain.execute("SET TimeZone = 'UTC'")
        plain.register("clean", frame.fill_nan(None))
        for rank, where, size, total in result.slices.select("rank", "where", "size", "error_sum").rows():
            rows = plain.sql(f"SELECT id, error FROM clean WHERE {where}").pl()
            assert (len(rows), rows["error"].sum()) == (size, total), where
            yield rank, where, sorted(rows["id"])


@pytest.mark.parametrize(("seed", "form"), [(0, "frame"), (0, "pyarrow"), (1, "polars"), (3, "collated")])
def test_all_paths_agree(seed, form, client, tmp_path):
    frame = awkward_rows(seed)
    data, relation = saved(frame, form, client, tmp_path)
    with sqlslice.connect(client) as db, sqlslice.connect(client, schema="part") as part:
        db.load(data, **COLUMNS)
        result, wrong = db.find(**SEARCH), []
        assert set(result.contributions["feature"]) == {"x", "t", "name"}
        assert db.check(data).slices["size"].equals(result.slices["size"])
        for rank, where, ids in slices_of(result, frame):
            part.load(data, filter=where, replace=True, **COLUMNS)
            paths = {
                "where": client.sql(f"SELECT id FROM {relation} WHERE {where}").pl(),
                "mask": frame.filter(result.mask(data, rank)),
                "select": result.select(data, rank),
                "slice_rows": db.slice_rows(rank),
                "filter": part.table("data"),
                "the view data": client.sql("SELECT id FROM part.data").pl(),
                "acquire": acquire({where: len(frame)}, [Source(data)]).rows,
            }
            wrong += [f"{path}: {where}" for path, rows in paths.items() if sorted(rows["id"]) != ids]
    assert not wrong


def test_spark_agrees(in_spark):
    frame = awkward_rows(0)
    data = in_spark(frame).selectExpr("id", "x", "t", "collate(name, 'UTF8_LCASE') AS name", "error")
    with sqlslice.connect() as local, sqlslice.connect() as remote:
        for db, rows in ((local, frame), (remote, data)):
            db.load(rows, filter="t >= '2024-03-09 06:00' OR t IS NULL", **COLUMNS)
            db.find(**SEARCH)
            db.update(delete_where="x > 1 AND name = 'a' OR t::DATE = '2024-03-10' AND x IS NULL")
        for run in (1, 2):
            assert remote.result(run).slices.equals(local.result(run).slices)
        assert remote.history()["deleted"].equals(local.history()["deleted"])
