"""Failures inside `writing()`, threads, waiting for other processes, and the settings of connections."""

import datetime as dt
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pytest

import sqlslice
from sqlslice import progress

FRAME = pl.DataFrame({"id": range(800), "a": ["p", "q"] * 400, "error": [1.0, 0.0] * 400})
NEW = FRAME[:400].with_columns(pl.col("id") + 1000)


@pytest.fixture
def db(tmp_path):
    with sqlslice.connect(tmp_path / "audit.duckdb") as database:
        database.load(FRAME, error="error", id="id")
        database.find()
        yield database


def assert_holds(db, frame):
    assert db.table("data").sort("id").equals(frame)
    assert len(db.table("deltas")) == len(FRAME) - len(frame)
    result = db.find()
    assert (result.rows, result.slices["size"].to_list()) == (len(frame), [frame["error"].sum()])


def interrupted_update(db):
    def interrupt(step, done):
        if step == "Saving":
            raise KeyboardInterrupt

    with progress.watch(interrupt):
        db.update(delete=[100])


REFUSED = {
    "taken id": lambda db: db.update(delete=range(200, 400), insert=FRAME[-1:]),
    "few null errors": lambda db: db.update(insert=NEW[:200].with_columns(error=None)),
    "many null errors": lambda db: db.update(delete=[9], insert=NEW.with_columns(error=None)),
    "negative new errors": lambda db: db.update(errors=FRAME[2:].with_columns(error=-1)),
    "bad load": lambda db: db.load(NEW.with_columns(error=-1), error="error", replace=True),
    "bad ids at load": lambda db: db.load(NEW.with_columns(id=1), error="error", id="id", replace=True),
    "mistyped filter": lambda db: db.load(NEW, error="error", filter="b = 1", replace=True),
    "bad search": lambda db: db.find(k=-1),
    "mistyped query": lambda db: db.sql("SELECT b FROM sqlslice.data"),
    "commit": lambda db: db.sql("COMMIT"),
}
FAILING_HALFWAY = {
    "interrupt": interrupted_update,
    "aborting query": lambda db: db.sql("SELECT a::INTEGER FROM sqlslice.data"),
    "script": lambda db: db.sql("DELETE FROM sqlslice.loaded; SELECT b"),
}


@pytest.mark.parametrize("call", REFUSED.values(), ids=REFUSED)
def test_a_block_goes_on_after_a_refused_call(db, call):
    with db.writing():
        db.update(delete=[0])
        with pytest.raises(sqlslice.SqlsliceError):
            call(db)
        db.update(delete=[1])
    assert_holds(db, FRAME[2:])


@pytest.mark.parametrize("call", FAILING_HALFWAY.values(), ids=FAILING_HALFWAY)
def test_a_failure_halfway_is_undone_or_else_the_block_fails_aloud(db, call):
    with pytest.raises(sqlslice.DatabaseError, match="nothing of the transaction is saved"), db.writing():
        db.update(delete=[0])
        with pytest.raises((sqlslice.SqlsliceError, KeyboardInterrupt)):
            call(db)
    with pytest.raises((sqlslice.SqlsliceError, KeyboardInterrupt)):
        call(db)
    assert_holds(db, FRAME)
    with db.writing():
        with pytest.raises((sqlslice.SqlsliceError, KeyboardInterrupt)), db.writing():
            call(db)
        db.update(delete=[0])
    assert_holds(db, FRAME[1:])


def test_a_first_load_can_follow_a_refused_one_in_its_block():
    with sqlslice.connect() as db:
        with db.writing():
            with pytest.raises(sqlslice.DataError):
                db.load(FRAME.with_columns(error=-1), error="error")
            db.load(FRAME, error="error", id="id")
        assert_holds(db, FRAME)


def test_threads_take_turns(db):
    def work(number):
        db.update(delete=[number])
        with pytest.raises(sqlslice.DataError):
            db.update(delete=[number])
        return db.sql("SELECT count(*) + (SELECT count(*) FROM sqlslice.deltas) FROM sqlslice.data").item()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(8))) == {800}
    assert_holds(db, FRAME[8:])


@pytest.mark.parametrize("holder_reads", [False, True])
def test_readers_and_writers_wait_for_each_other(db, tmp_path, holder_reads):
    db.close()
    path = tmp_path / "audit.duckdb"
    code = f"import duckdb, sys; c = duckdb.connect(sys.argv[1], {holder_reads}); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        with pytest.raises(sqlslice.DatabaseError, match="is locked"):
            sqlslice.connect(path, read_only=not holder_reads, wait=0)
        with progress.watch(lambda step, done: holder.stdin.closed or holder.communicate(b"\n")):
            waited = sqlslice.connect(path, read_only=not holder_reads)
    with waited:
        assert_holds(waited, FRAME)


def test_a_filter_is_read_in_utc_whatever_the_connections_zone():
    start = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    frame = FRAME[:72].with_columns(t=pl.lit(start) + pl.duration(hours="id"))
    with duckdb.connect() as theirs:
        theirs.execute("SET GLOBAL TimeZone = 'America/Los_Angeles'")
        with sqlslice.connect(theirs) as db:
            db.load(frame, error="error", id="id", filter="t >= '2024-01-02'")
            assert db.update(delete=range(20, 30)).rows == len(db.table("data")) == 42
            db.update(upsert=frame[22:26], errors=frame[40:].select("id", error=0.5))
        assert theirs.sql("FROM sqlslice.data ORDER BY id").pl()["id"].to_list() == [24, 25, *range(30, 72)]
        assert theirs.sql("SELECT current_setting('TimeZone')").fetchall() == [("America/Los_Angeles",)]


def test_extensions_are_not_fetched_unless_the_user_is_connected_too(tmp_path):
    query = (
        "SELECT current_setting('autoinstall_known_extensions'), current_setting('autoload_known_extensions')"
    )
    for place in (":memory:", tmp_path / "audit.duckdb", tmp_path / "sqlslice.duckdb"):
        with sqlslice.connect(place) as db:
            assert db.sql(query).rows() == [(False, False)]
    with duckdb.connect(tmp_path / "audit.duckdb") as theirs, sqlslice.connect(tmp_path / "audit.duckdb"):
        assert theirs.sql(query).fetchall() == [(True, True)]
