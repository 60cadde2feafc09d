"""What only Spark has: its types, its partitions, and the folders that hold the rows."""

import datetime
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sqlslice
import sqlslice.spark
import sqlslice.spark.backend
import sqlslice.spark.segments
import sqlslice.spark.tasks
from tests.oracle import assert_matches
from tests.tables import Recipe

QUICK = {"max_level": 2, "distinct": False}


@pytest.fixture
def recipe():
    return Recipe.random(0, columns=2, kinds=["text"])


def odd_table(rows, first_id=0):
    rng = np.random.default_rng(first_id)
    numbers = [pl.Series(rng.integers(0, 40, rows)) for _ in range(8)]
    seconds = pl.duration(seconds=pl.lit(numbers[0]) * 1800, time_unit="us")
    return pl.select(
        **{
            "at.utc": pl.lit(datetime.datetime(2024, 3, 10, tzinfo=datetime.UTC)) + seconds,
            "wall `clock`": pl.lit(datetime.datetime(2024, 3, 10)) + pl.duration(minutes=numbers[1] * 9),
            'the "day"': (numbers[2] - 20).cast(pl.Date),
            "it's": (numbers[3] / 4).cast(pl.Decimal(9, 2)),
            "step": (numbers[4] / 10).cast(pl.Float32).scatter([1, 2], float("nan")).scatter(3, None),
            "c0": pl.duration(seconds=numbers[5], time_unit="us"),
            "größe, m²": numbers[6].cast(pl.String).str.head(1).scatter([5, 6], None),
            "list": pl.concat_list(numbers[7]),
            "y": rng.normal(size=rows) * (1 + sum(column.to_numpy() < 10 for column in numbers[:7])),
            "guess": np.zeros(rows, np.float32),
            "id": pl.Series(np.arange(first_id, first_id + rows)).cast(pl.String),
        }
    )


def test_types_names_and_a_filter_give_the_same_list_as_duckdb(in_spark):
    data = {"label": "y", "prediction": "guess", "id": "id", "filter": '"it\'s" <> 2 -- a comment', "bins": 4}
    rows, later = odd_table(700), odd_table(40, first_id=700)
    with sqlslice.connect() as local, sqlslice.connect() as remote:
        local.load(rows, **data)
        remote.load(in_spark(rows), **data)
        for db in (local, remote):
            db.find(k=200, alpha=1, **QUICK)
            db.update(insert=later, delete=["3", "17"])
        for run in (1, 2):
            assert_frame_equal(remote.result(run).slices, local.result(run).slices)
            assert remote.result(run).notes == local.result(run).notes
        assert_frame_equal(remote.table("predicates"), local.table("predicates"))


def test_local_rows_join_spark_rows_that_have_a_vector_and_a_map(spark, in_spark, recipe):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import array, create_map

    frame = recipe.rows(110)
    data = in_spark(frame[:100]).withColumns(
        {"v": array_to_vector(array("error")), "m": create_map("id", "c0")}
    )
    with sqlslice.connect() as db:
        db.load(data, error="error", id="id", ignore=["v", "m"])
        db.find(learn=False, **QUICK)
        db.update(insert=frame[100:])
        db.update(upsert=data, delete_where="id = 109")
        assert db.history()["deleted"].to_list() == [0, 0, 1]
        assert_matches(db.find(learn=False, reuse=False, **QUICK), frame[:109], **QUICK)


def test_many_partitions_some_empty_are_merged_and_nothing_stays_cached(spark, in_spark, recipe, monkeypatch):
    monkeypatch.setattr(sqlslice.spark.backend, "ROWS_PER_TASK", 100)
    frame = recipe.rows(300)
    data = in_spark(frame).repartition(18, "c0", "c1")
    before = spark.sparkContext._jsc.getPersistentRDDs().size()
    assert_matches(sqlslice.find(data, error="error", ignore=["id"], **QUICK), frame, **QUICK)
    assert spark.sparkContext._jsc.getPersistentRDDs().size() <= before


def test_a_long_partition_is_read_in_chunks_and_spread(in_spark, monkeypatch):
    monkeypatch.setattr(sqlslice.spark.tasks, "CHUNK_BYTES", 1)
    frame = Recipe.random(1, columns=2, kinds=["number"]).rows(34_000)
    frame = frame.with_columns(pl.col("c0") + pl.col("id") / 1e6)
    remote, local = (sqlslice.find(data, error="error", **QUICK) for data in (in_spark(frame, 1), frame))
    assert len(local.slices)
    assert_frame_equal(remote.slices, local.slices)


def test_a_long_history_keeps_few_folders(in_spark, recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlslice.spark.segments, "MAX_SEGMENTS", 4)
    frame, storage = recipe.rows(400), tmp_path / "rows [1] 100%"
    (storage / "mine").mkdir(parents=True)
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        db.load(in_spark(frame), error="error", id="id", storage=storage)
        db.find(max_level=1, distinct=False)
        for turn in range(3):
            replaced = pl.concat([frame[[turn, -1]].with_columns(c0=pl.lit("a")), recipe.rows(1)])
            db.update(insert=replaced, delete=replaced["id"][:2])
            frame = pl.concat([frame.join(replaced, on="id", how="anti"), replaced])
        assert len(list(storage.iterdir())) <= 5
        assert_matches(db.find(reuse=False, **QUICK), frame, **QUICK)
        db.load(frame, error="error", replace=True)
        assert len(db.table("data")) == len(frame)
    assert [path.name for path in storage.iterdir()] == ["mine"]


def test_rows_move_with_the_file_and_outlast_failures_and_copies(in_spark, recipe, tmp_path):
    frame, old, new = recipe.rows(200), tmp_path / "old", tmp_path / "new"
    old.mkdir()
    with sqlslice.connect(old / "audit.duckdb") as db:
        db.load(frame, error="error")
        with pytest.raises(sqlslice.DataError, match="is a Spark DataFrame"):
            db.update(insert=in_spark(frame))
        with pytest.raises(sqlslice.DataError, match="is a Spark DataFrame"):
            db.check(in_spark(frame))
        db.load(in_spark(frame), error="error", id="id", replace=True)
        with pytest.raises(sqlslice.DatabaseError, match="has no table 'data'"):
            db.table("data")
        [folder] = (old / "audit.duckdb.spark").iterdir()
        with pytest.raises(sqlslice.DataError, match="negative"):
            db.load(in_spark(frame.with_columns(error=-1.0)), error="error", replace=True)
        assert list(folder.parent.iterdir()) == [folder]
    with sqlslice.connect(shutil.copy(old / "audit.duckdb", old / "copy.duckdb")) as db:
        db.load(frame, error="error", replace=True)
    old.rename(new)
    with sqlslice.connect(new / "audit.duckdb", read_only=True) as db:
        assert_matches(db.find(**QUICK), frame, **QUICK)
    min(new.rglob("*.parquet")).unlink()
    with sqlslice.connect(new / "audit.duckdb") as db:
        with pytest.raises(sqlslice.DatabaseError, match="where 200 were stored"):
            db.find()
        shutil.rmtree(new / "audit.duckdb.spark")
        with pytest.raises(sqlslice.SqlsliceError, match="Restore that folder"):
            db.find()


def test_an_update_that_cannot_be_written_changes_nothing(in_spark, recipe, tmp_path):
    frame, storage = recipe.rows(100), tmp_path / "rows"
    with sqlslice.connect() as db:
        db.load(in_spark(frame), error="error", storage=storage)
        storage.rename(tmp_path / "away")
        storage.touch()
        with pytest.raises(sqlslice.spark.SparkError, match="failed to write rows"):
            db.update(insert=recipe.rows(3))
        storage.unlink()
        (tmp_path / "away").rename(storage)
        assert_matches(db.find(**QUICK), frame.drop("id"), **QUICK)
    assert not list(storage.iterdir())


def test_a_database_in_memory_cleans_up(in_spark, recipe, tmp_path, monkeypatch):
    data = in_spark(recipe.rows(50))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with sqlslice.connect() as db:
        db.load(data, error="error")
        assert list(tmp_path.rglob("*.parquet"))
    assert not list(tmp_path.iterdir())


def test_a_failing_job_is_one_short_error(spark):
    data = spark.range(10).selectExpr("id % 2 AS kind", "1 / (id - 5) AS error")
    with pytest.raises(sqlslice.SqlsliceError, match=r"^Spark failed to .*Division by zero[^\n]*$"):
        sqlslice.find(data, error="error")


def test_read_takes_typed_files_and_tables_only(spark, in_spark, recipe, tmp_path):
    data = in_spark(recipe.rows(20), 1)
    data.write.orc(str(tmp_path / "rows.orc"))
    recipe.rows(20).write_parquet(tmp_path / "rows[1].parquet", use_pyarrow=True)
    for name in ("rows.orc", "rows[1].parquet", "*.parquet"):
        assert sqlslice.spark.read("local[2]", Path(tmp_path, name)).count() == 20
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path))
        assert sqlslice.spark.read("local[2]", "~/rows.orc").count() == 20
    data.createOrReplaceTempView("predictions")
    assert sqlslice.spark.read(None, table="predictions").columns == data.columns
    (tmp_path / "lake" / "_delta_log").mkdir(parents=True)
    for path, message in (("rows.csv.gz", "convert it"), ("absent", "does not exist"), ("lake", "Delta")):
        with pytest.raises(sqlslice.SqlsliceError, match=message):
            sqlslice.spark.read("local[2]", tmp_path / path)
    with pytest.raises(sqlslice.OptionError, match="expected a master"):
        sqlslice.spark.attach("localhost")


def test_stored_state_needs_no_session_and_rows_attach_to_the_next(spark, in_spark, recipe, tmp_path):
    frame = recipe.rows(200)
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        db.load(in_spark(frame), error="error", id="id")
        db.find(**QUICK)
        spark.stop()
        try:
            assert_matches(db.find(**QUICK), frame, **QUICK)
            assert len(db.history()) == 2
            with pytest.raises(sqlslice.DatabaseError, match="The rows are in Spark"):
                db.slice_rows()
            with pytest.raises(sqlslice.SqlsliceError, match="no Spark session is active"):
                db.update(delete=[1])
        finally:
            sqlslice.spark.attach("local[2]")
        assert_matches(db.find(reuse=False, **QUICK), frame, **QUICK)
