import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sqlslice
from sqlslice.tailoring import STRATEGIES, Source, acquire, preview, purchases, simulate

A, ALL = "kind = 'a'", {"true": 10**6}


@pytest.fixture
def db(tmp_path):
    return tmp_path / "ledger.duckdb"


@pytest.mark.parametrize("id", [None, "row"])
def test_no_row_is_bought_twice_from_a_reordered_and_grown_source(make, db, id):
    first = acquire({A: 30}, [Source(make(500), "p", id=id)], db=db)
    grown = pl.concat([make(100, start=500), make(500).reverse()]).select("x", "kind", "row")
    second = acquire(ALL, [Source(grown, "p", id=id)], db=db)
    assert first.cost + second.cost == 600
    assert purchases(db).rows["row"].is_unique().all()
    assert acquire(ALL, [Source(grown, "renamed", id=id)], db=db).cost == 0


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_identical_rows_are_one_row_within_and_across_sources(make, strategy):
    sources = [
        Source(pl.concat([make(3000)] * 2), "p"),
        Source(make(3000, start=1000), "q"),
        Source(make(3000), "r"),
    ]
    distinct = pl.concat([make(3000), make(3000, start=1000)]).unique()
    bought = acquire(ALL, sources, strategy)
    assert_frame_equal(bought.rows, distinct, check_row_order=False)
    assert bought.cost == len(distinct)
    assert "'p' repeats rows" in bought.notes[0]


def test_a_source_whose_matches_were_bought_elsewhere_is_not_drawn_from(make):
    frame = make(20_000, (0.001, 0, 0))
    bought = acquire({A: 30}, [Source(frame, "filter", filterable=True), Source(frame, "copy")])
    assert (bought.cost, bought.unmet) == (20, {A: 10})


def test_a_later_plan_knows_what_earlier_purchases_took(make, db):
    rich = make(50_000, (0.1, 0, 0))
    acquire({A: 4990}, [Source(rich, "rich", filterable=True)], db=db)
    sources = [Source(rich, "rich"), Source(make(5000, (0.05, 0, 0), 50_000), "poor")]
    assert acquire({A: 10}, sources, db=db).draws["drawn"][0] == 0


def test_an_id_holds_within_its_source_although_the_content_changes(make, db):
    edited = make(50).with_columns(x=pl.col("x") + 100)
    acquire(ALL, [Source(make(50), "p", id="row")], db=db)
    assert acquire(ALL, [Source(edited, "p", id="row")], db=db).cost == 0
    assert acquire(ALL, [Source(edited, "other vendor", id="row")], db=db).cost == 50


def test_repeated_and_missing_ids():
    frame = pl.DataFrame({"id": [1, 1, None, None, None], "v": [1, 2, 3, 4, 4]})
    assert acquire(ALL, [Source(frame, "p", id="id")]).rows["id"].sort().to_list() == [None, None, 1]


def test_rows_that_differ_only_in_where_a_value_stands_are_different():
    frame = pl.DataFrame({"a": ["x", None, "", "xy", "x", None], "b": [None, "x", "x", "", "y", None]})
    assert acquire(ALL, [Source(frame)]).cost == 6


def test_undelivered_columns_tell_rows_apart_and_new_ones_do_not(make, db):
    assert acquire(ALL, [Source(make(50), "p")], db=db, columns=["kind"]).rows.shape == (50, 1)
    wider = make(60).with_columns(kind=pl.concat([make(50), make(10)])["kind"], remark=pl.lit("new"))
    assert acquire(ALL, [Source(wider, "p")], db=db, columns=["kind"]).cost == 10


def test_the_time_zone_does_not_make_a_row_new(db):
    sources = [Source(pl.DataFrame({"at": [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 2)]}))]
    with duckdb.connect(db) as connection:
        for zone, cost in (("Asia/Tokyo", 2), ("America/Lima", 0)):
            connection.execute(f"SET GLOBAL TimeZone = '{zone}'")
            assert acquire(ALL, sources, db=connection).cost == cost


def test_a_key_buys_once(make, db):
    sources = [Source(make(), "p", 0.1)]
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: acquire({A: 500}, sources, db=db, key="round's 1"), range(3))
    others.append(acquire({A: 500}, [Source(db.with_name("gone.parquet"))], db=db, key="round's 1"))
    for again in others:
        assert_frame_equal(again.rows, first.rows)
        assert_frame_equal(again.draws, first.draws)
        assert (again.cost, again.unmet, again.notes) == (first.cost, {A: 100}, first.notes)
    assert "other quotas" in acquire({A: 1}, sources, db=db, key="round's 1").notes[-1]
    assert purchases(db).cost == first.cost


def test_purchases_read_back_by_key_and_with_plain_sql(make, db):
    assert purchases(db).cost == 0
    sources = [Source(make(), "p", 2), Source(make(start=2000), "q", 3)]
    made = {key: acquire({A: 20}, sources, "random", db=db, key=key) for key in ("one", "two")}
    assert_frame_equal(purchases(db).rows, pl.concat(each.rows for each in made.values()))
    assert_frame_equal(purchases(db, "two").rows, made["two"].rows)
    assert purchases(db, "three").rows.shape == (0, 3)
    assert purchases(db).draws.filter(key="one")["cost"].sum() == made["one"].cost
    with duckdb.connect(db) as connection:
        paid = (
            "SELECT sum(price) FROM sqlslice.paid_rows "
            "JOIN sqlslice.purchase_sources USING (purchase_id, source)"
        )
        assert connection.sql(paid).fetchall() == [(purchases(connection).cost,)]
        assert connection.sql("SELECT count(kind) FROM sqlslice.bought_rows").fetchall() == [(40,)]


def test_schemas_keep_their_own_purchases(make, db):
    for schema in ("one", 'T"wo'):
        with sqlslice.connect(db, schema=schema) as database:
            assert [acquire(ALL, [Source(make(10))], db=database).cost for _ in range(2)] == [10, 0]


CRASH = """
import logging, os, sys
from sqlslice.tailoring import Source, acquire

class Crash(logging.Handler):
    def emit(self, record):
        if sys.argv[3] in record.getMessage():
            os._exit(9)

logging.getLogger("sqlslice.sql").setLevel("DEBUG")
logging.getLogger("sqlslice.sql").addHandler(Crash())
acquire({"kind = 'a'": 30}, [Source(sys.argv[1], "p")], "ratiocoll", db=sys.argv[2], key="k")
"""


@pytest.mark.parametrize(("moment", "recorded"), [("Records one purchase", 0), ("Frees a temporary", 30)])
def test_a_crash_leaves_a_purchase_whole_or_unmade(make, db, moment, recorded):
    make().write_parquet(path := db.with_name("p.parquet"))
    assert subprocess.run([sys.executable, "-c", CRASH, path, db, moment]).returncode == 9
    assert len(purchases(db).rows) == recorded
    acquire({A: 30}, [Source(path, "p")], "ratiocoll", db=db, key="k")
    assert_frame_equal(purchases(db).rows, acquire({A: 30}, [Source(path, "p")], "ratiocoll").rows)


def test_a_read_only_database_can_look_but_not_buy(make, db):
    sources = [Source(make(100), "p")]
    acquire({"true": 40}, sources, db=db)
    with sqlslice.connect(db, read_only=True) as database:
        assert preview(ALL, sources, database).cost == pytest.approx(60)
        assert simulate(ALL, sources, db=database)["drawn"].to_list() == [60] * 5
        with pytest.raises(sqlslice.SqlsliceError, match="read-only"):
            acquire(ALL, sources, db=database)


def test_a_purchase_inside_a_larger_transaction_shares_its_fate(make, db):
    with sqlslice.connect(db) as database:
        with pytest.raises(ZeroDivisionError), database.writing():
            acquire({A: 5}, [Source(make())], db=database)
            raise ZeroDivisionError
        assert purchases(database).cost == 0
        with database.writing():
            costs = [acquire(ALL, [Source(make(10))], db=database).cost for _ in range(2)]
        assert (costs, purchases(database).cost) == ([10, 0], 10)


def test_durations_are_stored_as_they_are_and_handed_over_as_text(db):
    waits = duckdb.sql("SELECT INTERVAL 2 DAY AS wait")
    assert acquire(ALL, [Source(waits)], db=db).rows.rows() == purchases(db).rows.rows() == [("2 days",)]
    with sqlslice.connect(db) as database:
        assert database.sql("SELECT epoch(wait) FROM sqlslice.bought_rows").item() == 2 * 86_400


def test_reading_purchases_makes_no_file(db):
    assert purchases(db).cost == 0
    assert not db.exists()


def test_paid_rows_that_no_quota_wanted_are_returned_and_recorded(make, db):
    sources = [Source(make(), "p")]
    first, second = (acquire({A: 10}, sources, db=db, key=key) for key in "ab")
    assert len(first.rows) + len(first.surplus) == first.cost > 10
    assert not len(first.surplus.filter(pl.sql_expr(A)))
    assert_frame_equal(acquire({A: 10}, sources, db=db, key="a").surplus, first.surplus)
    assert_frame_equal(purchases(db).surplus, pl.concat([first.surplus, second.surplus]))
    assert not pl.concat([purchases(db).rows, purchases(db).surplus]).is_duplicated().any()
