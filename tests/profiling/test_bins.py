import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlslice
from tests.oracle import selected

ROWS = 400
STEP = np.arange(ROWS) // 2


def borders_of(values, **options):
    with sqlslice.connect(memory_limit=options.pop("memory_limit", None)) as db:
        db.load(pl.DataFrame({"x": values, "error": 1.0}), error="error", features=["x"], **options)
        return db.table("features")["borders"].to_list()[0]


def best(values, wrong, **options):
    result = sqlslice.find(pl.DataFrame({"x": values, "error": wrong}), error="error", **options)
    return result.slices.row(0, named=True)


COLUMNS = {
    "float32": pl.Series(STEP * 0.1, dtype=pl.Float32),
    "long floats": pl.Series(np.sqrt(STEP) / 3e7),
    "nan and infinity": pl.Series(np.where(STEP % 9 == 0, np.nan, np.where(STEP > 170, np.inf, STEP - 50.5))),
    "beyond float precision": pl.Series(STEP + 2**62),
    "unsigned": pl.Series(STEP, dtype=pl.UInt64) + pl.Series([2**63], dtype=pl.UInt64),
    "tiny integers": pl.Series(STEP - 100, dtype=pl.Int8),
    "decimal": pl.Series([Decimal(int(step)) / 100 for step in STEP]),
    "date": pl.Series([dt.date(1969, 10, 1) + dt.timedelta(int(step)) for step in STEP]),
    "nanoseconds": pl.Series(STEP * 1001 + 10**18).cast(pl.Datetime("ns")),
    "zoned": pl.Series(STEP * 3_600_000_123).cast(pl.Datetime("us", "Asia/Tokyo")),
    "time": pl.Series(STEP * 10**11).cast(pl.Time),
    "duration": pl.Series(STEP * 1_500_000).cast(pl.Duration("us")),
    "few floats": pl.Series([-0.0, 0.0, 0.1, 1e300] * (ROWS // 4)).sort(),
    "text": pl.Series(["it's", 'a"b', "<script>", "=1+1", "", "nul\0"] * ROWS)[:ROWS].sort(),
    "enum": pl.Series(["b", "a"] * (ROWS // 2), dtype=pl.Enum(["b", "a"])).sort(),
}


@pytest.mark.parametrize("options", [{}, {"binning": "width", "bins": 7}, {"categorical": ["x"]}], ids=str)
@pytest.mark.parametrize("name", COLUMNS)
def test_where_selects_exactly_the_counted_rows(name, options):
    errors = np.random.default_rng(0).random(ROWS) + (STEP % 100 > 60)
    frame = pl.DataFrame({"x": COLUMNS[name], "error": errors})
    frame = frame.with_columns(x=pl.when(pl.int_range(ROWS) % 23 > 0).then("x"))
    result = sqlslice.find(frame, error="error", k=60, alpha=1, min_support=1, distinct=False, **options)
    assert len(result.slices)
    for where, size, total in result.slices.select("where", "size", "error_sum").rows():
        mask = selected(frame, where)
        assert (mask.sum(), errors[mask].sum()) == (size, pytest.approx(total)), where


@pytest.mark.parametrize("memory_limit", [None, "16MB"])
@pytest.mark.parametrize("kind", ["heavy", "integers", "sorted"])
def test_quantile_borders_are_exact_order_statistics(kind, memory_limit):
    rng = np.random.default_rng(0)
    values = {
        "heavy": rng.standard_cauchy(150_000) ** 5,
        "integers": rng.integers(-(2**63), 2**63 - 1, 150_000),
        "sorted": np.sort(rng.normal(size=150_000)),
    }[kind]
    borders = borders_of(values, memory_limit=memory_limit)
    assert [values.dtype.type(border) for border in borders] == np.sort(values)[15_000::15_000].tolist()


@pytest.mark.parametrize("bins", [3, 250])
@pytest.mark.parametrize("kind", ["float32", "unsigned", "ties", "times", "gaps"])
def test_borders_are_the_same_in_chunks(kind, bins):
    rng, rows = np.random.default_rng(0), 150_000
    spread = rng.standard_cauchy(rows)
    values = {
        "float32": spread.astype(np.float32),
        "unsigned": rng.integers(0, 2**64 - 1, rows, np.uint64),
        "ties": np.where(
            rng.random(rows) < 0.6, rng.choice([-np.inf, -0.0, 0.0, 5e-324, np.inf], rows), spread
        ),
        "times": (rng.permutation(rows) * 10**9).astype("M8[us]"),
        "gaps": np.where(np.arange(rows) < 100_000, np.nan, spread),
    }[kind]
    assert borders_of(values, bins=bins, memory_limit="16MB") == borders_of(values, bins=bins)


def test_zero_stands_apart_in_a_column_of_mostly_zeros():
    values = np.concatenate([np.zeros(950), np.arange(1, 51)])
    assert borders_of(values) == ["1"]
    assert best(values, values > 0)["description"] == "x >= 1"


def test_bins_may_be_set_per_column():
    assert borders_of(np.arange(101) * 0.5, bins={"x": 4}, binning={"X": "width"}) == ["12.5", "25", "37.5"]


def test_descriptions_read_as_a_person_would_write_them():
    days = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 12, 31), eager=True)
    summer = days.dt.month().is_in([6, 7])
    borders = {"x": ["2024-06-01", dt.date(2024, 8, 1)]}
    assert best(days, summer, borders=borders)["description"] == "2024-06-01 <= x < 2024-08-01"
    assert best(days.dt.month(), summer, bins=12)["description"] == "x in 6..7"
    assert best(STEP, STEP >= 55, borders={"x": [30, 54.5]})["description"] == "x >= 55"


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"x": [None, float("nan"), 1.0, 2.0] * 20, "error": [1, 1, 0, 0] * 20}),
        pa.table({"x": [None, None, "a", "b"] * 20, "error": [1, 1, 0, 0] * 20}),
        pd.DataFrame({"x": [np.nan, None, 1.0, 2.0] * 20, "error": [1, 1, 0, 0] * 20}),
        pd.DataFrame({"x": pd.array([pd.NA, pd.NA, 1, 2] * 20), "error": [1, 1, 0, 0] * 20}),
    ],
)
def test_missing_values_are_a_predicate(frame):
    result = sqlslice.find(frame, error="error")
    assert result.slices.select("description", "size").rows() == [("x is missing", 40)]
    assert "IS NULL" in result.where()
    assert result.mask(frame).to_list() == [True, True, False, False] * 20


@pytest.mark.parametrize("text", ["None", "nan", "NA"])
def test_text_that_looks_missing_is_a_value(text):
    assert best([text, None, "a"] * 20, [1, 0, 0] * 20)["description"] == f"x = '{text}'"


@pytest.mark.parametrize(
    "name", ["0", "select", 'a"b', "size", "error", "id", "row", "länge über", "t", "{{ x }}"]
)
def test_any_column_name_works_through_an_update(name, tmp_path):
    frame = pl.DataFrame({name: ["it's", "b"] * 30, "the loss": [1.0, 0.0] * 30, "the key": range(60)})
    with sqlslice.connect(tmp_path / "a.duckdb") as db:
        db.load(frame[:50], error="the loss", id="the key")
        db.find()
        result = db.update(frame[50:], [0], pl.DataFrame({"the key": [2], "the loss": [2.0]}))
        assert result.slices.select("description", "size", "error_sum").rows() == [
            (f"{name} = 'it's'", 29, 30)
        ]
        assert len(db.slice_rows()) == 29


def test_a_part_of_the_id_is_a_feature_even_while_it_is_unique():
    frame = pl.DataFrame({"store": range(100), "day": 1, "error": [0.0] * 70 + [1.0] * 30})
    assert sqlslice.find(frame, error="error", id=["store", "day"]).slices["description"][0] == "store >= 70"


def test_columns_that_cannot_be_sliced_are_left_out_with_a_note():
    frame = pl.DataFrame({"a": ["p", "q"] * 50, "tags": [[1]] * 100, "row": range(100), "error": [1, 0] * 50})
    notes = " ".join(sqlslice.find(frame, error="error").notes)
    assert "'tags' is left out" in notes
    assert "'row' is left out: it only numbers the rows" in notes
    assert not sqlslice.find(frame, error="error", features=["a", "row"]).notes[1:]


def test_only_frequent_values_of_a_many_valued_column_get_predicates():
    values = ["common"] * 500 + ["rare"] * 20 + [f"user {number}" for number in range(30_000)]
    with sqlslice.connect() as db:
        db.load(pl.DataFrame({"x": values}).with_columns(error=pl.col("x") == "rare"), error="error")
        assert len(db.table("predicates")) < 5
        assert db.find(min_support=20).slices["description"].to_list() == ["x = 'rare'"]


@pytest.mark.parametrize("ranges", [False, True])
def test_a_column_of_only_rare_values_adds_no_slice(ranges):
    frame = pl.DataFrame(
        {"name": [f"n{row}" for row in range(1000)], "a": ["p", "q"] * 500, "error": [1, 0] * 500}
    )
    result = sqlslice.find(frame, error="error", ranges=ranges, distinct=False)
    assert result.slices["description"].to_list() == ["a = 'p'"]
