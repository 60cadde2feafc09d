import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sqlslice.errors import DataError, OptionError

COLUMNS = {
    "n": [1.5, None, 3.0],
    "text": ["None", None, "NA"],
    "tags": [[1], [], None],
    "raw": [b"x", b"", None],
}
FRAMES = {
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "pandas": pd.DataFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "reader": lambda columns: pa.table(columns).to_reader(),
    "relation": lambda columns: duckdb.from_arrow(pa.table(columns)),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_gives_the_same_rows(read, kind):
    assert read(FRAMES[kind](COLUMNS)).columns == COLUMNS


@pytest.mark.parametrize("kind", ["polars", "reader", "relation"])
def test_rows_keep_their_order(read, kind):
    numbers = np.random.default_rng(0).permutation(300_000)
    assert read(FRAMES[kind]({"n": numbers})).columns["n"] == numbers.tolist()


@pytest.mark.parametrize("kind", FRAMES)
def test_names_must_differ_by_more_than_case(read, kind):
    frame = (
        duckdb.sql('SELECT 1 AS a, 2 AS "A"') if kind == "relation" else FRAMES[kind]({"a": [1], "A": [2]})
    )
    with pytest.raises(DataError, match="Duplicate"):
        read(frame)


def test_pandas_oddities(read):
    frame = pd.DataFrame(
        {
            0: [np.nan, 1.0],
            "nullable": pd.array([pd.NA, 2], dtype="Int64"),
            "cut": pd.cut([np.nan, 1.5], [1, 2]),
            "code": pd.Categorical([7, None]),
            "mixed": [1, "a"],
            "month": pd.PeriodIndex(["2024-01", None], freq="M"),
            "half": np.array([1, 2], np.float16),
            "nothing": [None, None],
        },
        index=pd.Index([10, 11], name="id"),
    )
    found = read(frame)
    assert found.columns == {
        "id": [10, 11],
        "0": [None, 1.0],
        "nullable": [None, 2],
        "cut": [None, "(1, 2]"],
        "code": ["7", None],
        "mixed": ["1", "a"],
        "month": ["2024-01", None],
        "half": [1, 2],
        "nothing": [None, None],
    }
    assert {found.types[name] for name in ("cut", "code", "nothing")} == {"VARCHAR"}


def test_polars_oddities(read):
    frame = pl.DataFrame(
        {"e": ["b"], "c": ["x"], "wide": [2**70]},
        {"e": pl.Enum(["a", "b"]), "c": pl.Categorical, "wide": pl.Int128},
    )
    found = read(frame)
    assert found.columns == {"e": ["b"], "c": ["x"], "wide": [2**70]}
    assert found.types["e"] == found.types["c"] == "VARCHAR"


@pytest.mark.parametrize("data", [[1, 2], 3, pl.DataFrame(), pl.LazyFrame({"a": [1]}).select("b")])
def test_what_is_no_table_is_refused(read, data):
    with pytest.raises(DataError):
        read(data)


def test_a_frame_has_no_tables(read):
    with pytest.raises(OptionError, match="Leave them out"):
        read(pl.DataFrame({"a": [1]}), table="t")


def test_pandas_is_not_loaded_for_other_data(write, tmp_path):
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "data.parquet")
    script = """
import sys, polars
from sqlslice.readers import open_data
from sqlslice.execution.connection import open_session
for data in [polars.DataFrame({"a": ["x"]}), *sys.argv[1:]]:
    with open_data(open_session(), data):
        pass
print(sorted({"pandas", "pyarrow.dataset"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, write("a,b\n1,2\n"), tmp_path / "data.parquet"]
    assert subprocess.check_output(command, text=True).strip() == "[]"


@pytest.mark.parametrize("rows", [0, 10, 400_000])
def test_short_and_long_streams_keep_their_rows_in_order(read, rows):
    relation = duckdb.connect().sql(f"SELECT range AS n, repeat('x', 200) AS filler FROM range({rows})")
    assert read(relation).columns["n"] == list(range(rows))


@pytest.mark.parametrize("good_batches", [1, 50])
def test_a_stream_that_breaks_is_refused(read, good_batches):
    batch = pa.record_batch({"n": np.arange(2**17)})

    def batches():
        yield from [batch] * good_batches
        raise ValueError("the line dropped")

    with pytest.raises(DataError, match=r"Cannot read.*the line dropped"):
        read(pa.RecordBatchReader.from_batches(batch.schema, batches()))
