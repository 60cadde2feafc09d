"""Files, schemas, connections, and what failures leave behind."""

import gzip
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import sqlslice
from sqlslice import progress
from tests.oracle import assert_matches

FRAME = pl.DataFrame({"id": range(80), "a": ["p", "q"] * 40, "error": [1.0, 0.0] * 40})
TABLES = (
    "data",
    "deltas",
    "features",
    "predicates",
    "lattice",
    "runs",
    "top_slices",
    "pruning_stats",
    "meta",
)


@pytest.fixture
def path(tmp_path):
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        db.load(FRAME, error="error", id="id")
        db.find()
    return tmp_path / "audit.duckdb"


def run_python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def assert_untouched(path):
    with sqlslice.connect(path) as db:
        assert db.table("data").equals(FRAME)
        assert (len(db.history()), len(db.table("deltas"))) == (1, 0)
        assert db.update(delete=[0]).slices["size"].to_list() == [39]


def test_any_client_reads_the_tables_in_the_users_words(path):
    with duckdb.connect(path, read_only=True) as client:
        assert client.sql(
            "SELECT tags['storage_version'] FROM duckdb_databases() WHERE NOT internal"
        ).fetchall() == [("v1.0.0+",)]
        tables = {name: client.sql(f"FROM sqlslice.{name}").pl() for name in TABLES}
    assert ("a = 'p'", 1, 40, 40, True) in tables["lattice"].select(
        "description", "level", "size", "error_sum", "exact"
    ).rows()
    assert tables["top_slices"].select("run_id", "description").rows() == [(1, "a = 'p'")]
    assert tables["meta"]["format_version"].to_list() == [2]


@pytest.mark.parametrize("name", ["sqlslice.duckdb", "my file's.db", "plain"])
def test_any_file_name_works(tmp_path, name):
    with sqlslice.connect(tmp_path / name) as db:
        db.load(FRAME, error="error", id="id")
    with sqlslice.connect(tmp_path / name) as db:
        db.update(delete=[0])
        assert db.sql("SELECT size FROM sqlslice.top_slices").rows() == [(39,)]
        assert db.sql("SELECT description, size FROM sqlslice.lattice").rows() == [("a = 'p'", 39)]


def test_a_users_connection_keeps_its_tables_and_settings():
    def snapshot():
        settings = theirs.sql("SELECT name, value FROM duckdb_settings()").fetchall()
        return settings, theirs.sql(
            "SELECT name FROM (SHOW ALL TABLES) WHERE schema NOT LIKE 'model%'"
        ).fetchall()

    theirs = duckdb.connect()
    theirs.execute(
        "CREATE TABLE scored AS FROM FRAME; "
        "CREATE TEMP TABLE flipped AS SELECT a, 1 - error AS error FROM scored"
    )
    before = snapshot()
    with (
        sqlslice.connect(theirs, schema="model a") as first,
        sqlslice.connect(theirs, schema="model b") as second,
    ):
        first.load(query="FROM scored WHERE id < 70", error="error", id="id")
        second.load(table="flipped", error="error")
        assert (first.update(delete=[1]).where(), second.find().where()) == ("\"a\" = 'p'", "\"a\" = 'q'")
    assert snapshot() == before


def test_types_that_polars_lacks_come_as_text():
    with sqlslice.connect() as db:
        db.load(
            query="SELECT to_days(range::INT % 2) AS wait, range % 2 AS error FROM range(99)", error="error"
        )
        assert db.find().slices["description"].to_list() == ["wait = 86400"]
        assert db.slice_rows()["wait"][0] == db.sql("SELECT INTERVAL 1 DAY").item() == "1 day"


def test_a_read_only_database_answers_and_stores_nothing(path):
    before = path.read_bytes()
    with sqlslice.connect(path, read_only=True) as db:
        assert db.find(alpha=0.9, distinct=False).slices["size"].to_list() == [40]
        with pytest.raises(sqlslice.DatabaseError, match="read-only"):
            db.update(delete=[1])
    with sqlslice.connect(path, schema="other", read_only=True) as db:
        db.load(table="sqlslice.data", error="error", id="id")
        assert db.find().slices["size"].to_list() == [40]
    assert path.read_bytes() == before


def test_loading_over_data_needs_replace_and_a_failed_load_keeps_it(path):
    with sqlslice.connect(path) as db:
        with pytest.raises(sqlslice.DatabaseError, match="replace"):
            db.load(FRAME, error="error")
        for bad in (FRAME[:0], FRAME.with_columns(id=1), FRAME.with_columns(error=-1)):
            with pytest.raises(sqlslice.DataError):
                db.load(bad, error="error", id="id", replace=True)
    assert_untouched(path)
    with sqlslice.connect(path) as db:
        db.load(FRAME.select(b="a", loss=1 - pl.col("error")), error="loss", replace=True)
        assert (db.find().where(), db.history()["run_id"].to_list()) == ("\"b\" = 'q'", [1, 2, 3])


def test_two_handles_see_each_others_updates(path):
    with sqlslice.connect(path) as first, sqlslice.connect(path) as second:
        sizes = [
            db.update(delete=[2 * step]).slices["size"][0] for step, db in enumerate([first, second, first])
        ]
    assert sizes == [39, 38, 37]


def test_foreign_and_newer_files_are_refused(path, tmp_path):
    (notes := tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    with pytest.raises(sqlslice.DatabaseError, match="not a DuckDB database"):
        sqlslice.connect(notes)
    with duckdb.connect(path) as client:
        client.execute(
            "CREATE SCHEMA sales; CREATE TABLE sales.runs (x INT); "
            "UPDATE sqlslice.meta SET format_version = 9"
        )
    with pytest.raises(sqlslice.DatabaseError, match="not sqlslice's"):
        sqlslice.connect(path, schema="sales")
    with pytest.raises(sqlslice.DatabaseError, match="format version 9"):
        sqlslice.connect(path)


@pytest.fixture
def version_1(tmp_path):
    """Written by commit 4aa437d: a search and two updates."""
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress((Path(__file__).parent / "fixtures/format_1.duckdb.gz").read_bytes()))
    return path


def test_a_database_of_format_version_1_opens_read_only_and_stays_as_it_is(version_1):
    before = version_1.read_bytes()
    with sqlslice.connect(version_1, read_only=True) as db:
        assert len(db.history()) == 3
        assert db.result().slices["description"].equals(db.find(learn=False).slices["description"])
        assert_matches(db.find(), db.table("data"))
    assert version_1.read_bytes() == before


def test_sums_of_format_version_1_that_disagree_with_its_rows_are_not_trusted(version_1):
    with duckdb.connect(version_1) as client:
        client.execute("DELETE FROM sqlslice.loaded WHERE id % 7 = 0")
    with sqlslice.connect(version_1) as db:
        result, frame = db.update(delete=db.table("data")["id"][:1]), db.table("data")
    assert any("afresh" in note for note in result.notes)
    assert_matches(result, frame, {"c0": [-0.8, 0.0, 0.7], "c3": [-0.8, 0.0, 0.7]}, learn=False)


def test_a_database_of_format_version_1_opens_whole_and_updates(version_1):
    with sqlslice.connect(version_1) as db:
        assert db.table("meta")["format_version"].to_list() == [2]
        assert db.history()["operation"].to_list() == ["find", "update", "update"]
        assert all(len(db.table(name)) for name in (*TABLES, "cells", "recent_rows"))
        frame = db.table("data")
        added = frame[:5].with_columns(pl.col("id") + 10_000)
        result = db.update(insert=added, delete=frame["id"][5:8])
        assert result.pruning["evaluated"].sum() == 0
        assert set(db.diff(1)["change"]) <= {"new", "gone", "better", "worse", "same"}
    borders = {"c0": [-0.8, 0.0, 0.7], "c3": [-0.8, 0.0, 0.7]}
    assert_matches(result, pl.concat([frame[:5], frame[8:], added]), borders, learn=False)


def test_a_second_writer_is_refused(path):
    with sqlslice.connect(path) as first, sqlslice.connect(path) as second:
        code = "import sqlslice, sys; sqlslice.connect(sys.argv[1], wait=0.2)"
        assert "is locked: another program still has it open after 0.2 s" in run_python(code, path).stderr
        with pytest.raises(ZeroDivisionError), first.writing():
            first.update(delete=[2])
            with pytest.raises(sqlslice.DatabaseError, match="Another connection is writing"):
                second.update(delete=[4])
            raise ZeroDivisionError
    assert_untouched(path)


def test_ctrl_c_in_an_update_changes_nothing(path):
    def interrupt(step, done):
        if step == "Saving":
            signal.raise_signal(signal.SIGINT)

    with sqlslice.connect(path) as db:
        with pytest.raises(KeyboardInterrupt), progress.watch(interrupt):
            db.update(delete=[2, 4])
        with pytest.raises(ZeroDivisionError), db.writing():
            assert db.find().slices["size"].to_list() == [40]
            raise ZeroDivisionError
    assert_untouched(path)


@pytest.mark.parametrize(
    ("call", "statement"),
    [
        ("update(delete=[2, 4])", "pruning_stats"),
        ("update(upsert=rows, errors=rows[:5].with_columns(error=3), delete_where='id > 50')", "COMMIT"),
        ("forget()", "COMMIT"),
        ("forget()", "COPY FROM DATABASE"),
    ],
)
def test_a_kill_just_before_the_commit_changes_nothing(path, call, statement):
    code = f"""
import logging, os, sys, polars, sqlslice
rows = polars.DataFrame(dict(id=range(70, 90), a="r", error=2.0))
log = logging.getLogger("sqlslice.sql")
log.setLevel(logging.DEBUG)
log.addFilter(lambda record: {statement!r} in record.getMessage() and os.kill(os.getpid(), 9))
sqlslice.connect(sys.argv[1]).{call}
"""
    assert run_python(code, path).returncode == -signal.SIGKILL
    assert_untouched(path)


@pytest.mark.parametrize("rows", [50_000, 500_000])
def test_a_full_disk_changes_nothing(path, rows):
    code = """
import resource, sys, numpy, polars, sqlslice
rows = int(sys.argv[2])
errors = numpy.random.default_rng(0).random(rows)
added = polars.DataFrame({"id": range(100, 100 + rows), "a": "p", "error": errors})
with sqlslice.connect(sys.argv[1]) as db:
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
    db.update(insert=added)
"""
    assert "LimitError: The disk is full" in run_python(code, path, rows).stderr
    assert_untouched(path)


def test_running_out_of_memory_changes_nothing(path):
    added = pl.DataFrame({"id": range(100, 400_000), "a": "p", "error": 1.0})
    with (
        sqlslice.connect(path, memory_limit="3MB") as db,
        pytest.raises(sqlslice.LimitError, match="Raise memory_limit"),
    ):
        db.update(insert=added)
    assert_untouched(path)


def test_importing_loads_no_extra():
    code = "import sys, sqlslice; sqlslice.find, sqlslice.connect; print(*sys.modules)"
    assert not {"pandas", "pyspark", "dash", "xgboost", "sklearn", "scipy"} & set(
        run_python(code).stdout.split()
    )


@pytest.mark.parametrize("option", ["k", "alpha", "min_support", "min_gain", "threshold", "bins"])
def test_a_number_beyond_floats_is_a_bad_option(option):
    with pytest.raises(sqlslice.OptionError, match=f"{option} is 1000"):
        sqlslice.find(pl.DataFrame({"a": [1, 2], "error": [0, 1]}), error="error", **{option: 10**400})


def test_an_empty_schema_names_those_that_hold_data(tmp_path):
    with sqlslice.connect(tmp_path / "audit.duckdb", schema="churn") as db:
        db.load(pl.DataFrame({"a": [1, 2], "error": [0, 1]}), error="error")
    with (
        sqlslice.connect(tmp_path / "audit.duckdb") as db,
        pytest.raises(sqlslice.DatabaseError, match="'churn'"),
    ):
        db.find()


@pytest.mark.parametrize("id", [None, "id"])
@pytest.mark.parametrize("as_frame", [False, True])
def test_parts_just_over_a_row_group_are_stored_in_order_and_in_full_groups(tmp_path, id, as_frame):
    rows = pl.select(id=pl.int_range(250_000)).with_columns(x=pl.col("id") * 7 % 5, loss=pl.col("id") % 3)
    rows.write_parquet(tmp_path / "rows.parquet", row_group_size=125_000)
    data = pl.concat(rows.iter_slices(125_000), rechunk=False) if as_frame else tmp_path / "rows.parquet"
    with sqlslice.connect(tmp_path / "a.duckdb") as db:
        db.load(data, error="loss", id=id)
        assert db.table("loaded").equals(rows)
        groups = db.session.connection.sql("FROM pragma_storage_info('sqlslice.loaded')").pl()["row_group_id"]
    assert groups.n_unique() == 3  # with a fourth, the next checkpoint would write all rows again
