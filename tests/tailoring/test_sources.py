import math
import socket
import traceback
from datetime import date, datetime
from urllib.parse import urlsplit

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sqlslice import SqlsliceError
from sqlslice.tailoring import Source, acquire, purchases

A, ALL = "kind = 'a'", {"true": 10**6}


def test_every_kind_of_data_gives_the_same_purchase(make, tmp_path):
    frame = make(300)
    frame.write_parquet(tmp_path / "p.parquet")
    frame.write_csv(tmp_path / "p.csv")
    for file in ("p.duckdb", "own.duckdb"):
        with duckdb.connect(tmp_path / file) as connection:
            connection.execute("CREATE TABLE stock AS FROM read_parquet(?)", [str(tmp_path / "p.parquet")])
    expected = acquire({A: 20}, [Source(frame, "p")]).rows
    for data, options in [
        (frame.to_pandas(), {}),
        (tmp_path / "p.parquet", {}),
        (tmp_path / "p.csv", {}),
        (tmp_path / "p.duckdb", {"table": "stock"}),
        (tmp_path / "p.duckdb", {"query": "SELECT * FROM stock ORDER BY random()"}),
    ]:
        assert_frame_equal(acquire({A: 20}, [Source(data, "p", **options)]).rows, expected)
    assert_frame_equal(
        acquire({A: 20}, [Source(name="p", table="stock")], db=tmp_path / "own.duckdb").rows, expected
    )


def test_quotas_as_searches_write_them_on_awkward_columns():
    frame = pl.DataFrame(
        {
            'a"b': pl.Series([0.1, math.nan, None, 2], dtype=pl.Float32),
            "select": [date(2024, 1, day) for day in (1, 2, 3, 4)],
            "size": ["it's", "<script>", None, "{{ x }}"],
            "position": [datetime(2024, 1, 1, hour) for hour in range(4)],
        }
    )
    for quota, count in {
        '"a""b" = \'0.1\'::FLOAT': 1,
        '("a""b" IS NULL OR isnan("a""b"))': 2,
        "\"select\" >= DATE '2024-01-02' AND \"position\" < TIMESTAMP '2024-01-01 03:00:00'": 2,
        "size IN ('it''s', '{{ x }}') -- a remark": 2,
    }.items():
        bought = acquire({quota: 9}, [Source(frame, "o'hare", filterable=True)], db=":memory:")
        assert (len(bought.rows), bought.rows.schema) == (count, frame.schema)


def test_columns_match_by_name_and_numbers_widen():
    whole, fractional = (
        pl.DataFrame({"v": [1, 2], "w": ["a", "b"]}),
        pl.DataFrame({"W": ["a", "c"], "v": [1.0, 2.5]}),
    )
    bought = acquire(ALL, [Source(whole), Source(fractional)])
    assert bought.rows.sort("v").rows() == [(1, "a"), (2, "b"), (2.5, "c")]


def test_required_columns_are_delivered_in_their_types(make):
    bought = acquire({A: 5}, [Source(make())], columns={"x": "double", "kind": "VARCHAR"})
    assert bought.rows.schema == {"x": pl.Float64, "kind": pl.String}


def test_an_id_that_only_one_source_has_is_not_delivered(make):
    sources = [Source(make(10).with_row_index("sku"), "p", id="sku"), Source(make(10, start=10), "q")]
    assert acquire(ALL, sources).rows.shape == (20, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop("x"), r"lacks the columns \['x'\]"),
        (lambda frame: frame.with_columns(more=1), r"extra columns \['more'\]"),
        (lambda frame: frame.with_columns(x=pl.col("x") + 0.5), "x"),
        (lambda frame: frame.with_columns(x=pl.lit("many")), "many"),
        (lambda frame: "no such file.parquet", "no such file"),
    ],
)
def test_a_broken_source_is_named_and_what_was_paid_for_stays(make, tmp_path, change, message):
    db, good = tmp_path / "ledger.duckdb", Source(make(), "good")
    first = acquire({A: 10}, [good], db=db)
    with pytest.raises(SqlsliceError, match=f"(?s)source 'bad' cannot be used.*{message}"):
        acquire({A: 10}, [good, Source(change(make(start=2000)), "bad", 0.5)], db=db)
    assert_frame_equal(purchases(db).rows, first.rows)
    assert purchases(db).cost == first.cost


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "ratio-coll"}, "Did you mean 'ratiocoll'"),
        ({"budget": -1}, "budget is -1"),
        ({"budget": math.nan}, "budget is nan"),
        ({"budget": 10**400}, "budget is 1000"),
        ({"seed": 1.5}, "seed is 1.5"),
        ({"key": "k"}, "together with a db"),
        ({"quotas": [A]}, "quotas is"),
        ({"quotas": {A: -1}}, "rows wanted"),
        ({"quotas": {"": 1}}, "not one SQL condition"),
        ({"quotas": {"true); SELECT (1": 1}}, "not one SQL condition"),
        ({"quotas": {"colour = 1": 1}}, "does not fit"),
        ({"quotas": {"count(*) > 1": 1}}, "does not fit"),
        ({"quotas": {"x + 1": 1}}, "no condition"),
        ({"quotas": {"kind::INT = 1": 1}}, "cannot be used"),
        ({"sources": []}, "one or more Source"),
        ({"sources": [Source("a.csv"), Source("a.csv")]}, "Two sources are named"),
        ({"columns": {"x": "NUMBRE"}}, "expected a SQL type"),
        ({"columns": "x"}, "columns is"),
    ],
)
def test_bad_requests_are_explained(make, options, message):
    with pytest.raises(SqlsliceError, match=message):
        acquire(**{"quotas": {A: 1}, "sources": [Source(make())], **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [({"cost": -1}, "cost is -1"), ({"cost": "1"}, "cost is '1'"), ({"tabel": "t"}, "Did you mean 'table'")],
)
def test_bad_sources_are_explained(options, message):
    with pytest.raises(SqlsliceError, match=message):
        Source("a.parquet", **options)


@pytest.fixture(scope="module")
def warehouse(postgres):
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(postgres, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(
            "CREATE TABLE for_sale AS SELECT n AS id, (n % 10 / 10.0)::real AS ratio, "
            "(n / 4.0)::numeric(8, 2) AS amount, DATE '2024-01-01' + n % 100 AS day "
            "FROM generate_series(1, 1000) n"
        )
    return postgres


@pytest.mark.parametrize(
    "options", [{"table": "for_sale"}, {"query": "SELECT * FROM for_sale ORDER BY random()"}]
)
@pytest.mark.parametrize("filterable", [False, True])
def test_postgres_rows_are_bought_once(warehouse, tmp_path, options, filterable):
    db, source = (
        tmp_path / "ledger.duckdb",
        Source(warehouse, cost=2, id="id", filterable=filterable, **options),
    )
    quota = (
        "ratio = '0.1'::FLOAT AND NOT isnan(ratio) AND day < DATE '2025-01-01' AND CAST(amount AS DOUBLE) > 0"
    )
    assert [acquire({quota: 70}, [source], db=db).unmet for _ in range(2)] == [{}, {quota: 40}]
    bought = purchases(db)
    assert sorted(bought.rows["id"]) == list(range(1, 1000, 10))
    assert bought.cost == 200 if filterable else 200 < bought.cost <= 2000
    password = urlsplit(warehouse).password
    assert password not in repr(source) + repr(bought) and password.encode() not in db.read_bytes()


def test_postgres_failures_keep_purchases_and_hide_the_address(warehouse, tmp_path):
    db, address = tmp_path / "ledger.duckdb", urlsplit(warehouse)
    first = acquire({"ratio < 0.5": 10}, [Source(warehouse, table="for_sale")], db=db)
    with socket.socket() as closed:  # bound, so that no other server has the port, and not listening
        closed.bind(("127.0.0.1", 0))
        down = warehouse.replace(f":{address.port}/", f":{closed.getsockname()[1]}/")
        for url, options in [
            (down, {"table": "for_sale"}),
            (warehouse.replace(address.password, address.password + "0"), {"table": "for_sale"}),
            (warehouse, {"table": "absent"}),
            (warehouse, {"query": "SELECT id FROM for_sale"}),
        ]:
            with pytest.raises(SqlsliceError, match="source 'vendor' cannot be used") as caught:
                acquire({"ratio < 0.5": 10}, [Source(url, "vendor", **options)], db=db)
            assert address.password not in "".join(traceback.format_exception(caught.value))
    assert_frame_equal(purchases(db).rows, first.rows)
