"""The same tests on DuckDB and on Spark, against brute force."""

import polars as pl
import pytest

import sqlslice
from tests.oracle import assert_matches
from tests.tables import Recipe

KINDS = ["number", "text", "small", "flag"]


def recipe_for(seed):
    recipe = Recipe.random(seed)
    recipe.kinds, recipe.nulls = KINDS, 0.1
    return recipe


@pytest.mark.parametrize(
    ("seed", "options"),
    [(0, {"ranges": False, "distinct": False, "max_level": None}), (1, {"min_z": 1})],
)
def test_find_equals_brute_force(engine, seed, options):
    recipe = recipe_for(seed)
    frame = recipe.rows(600)
    result = sqlslice.find(engine(frame), error="error", id="id", borders=recipe.borders, **options)
    assert len(result.slices)
    assert_matches(result, frame, recipe.borders, **options)


def test_updates_equal_brute_force_across_reopening(engine, tmp_path):
    recipe, options, path = recipe_for(1), {"min_z": 1, "max_level": 2}, tmp_path / "audit.duckdb"
    frame = recipe.rows(500)

    def update(db, given, insert=None, delete=None, errors=None):
        nonlocal frame
        changes = {"insert": insert, "delete": delete, "errors": errors}
        result = db.update(**{name: given(rows) for name, rows in changes.items() if rows is not None})
        frame = frame if delete is None else frame.join(delete, on="id", how="anti")
        frame = frame if insert is None else pl.concat([frame, insert])
        frame = frame if errors is None else frame.update(errors, on="id")
        assert_matches(result, frame, recipe.borders, **options)

    with sqlslice.connect(path) as db:
        db.load(engine(frame), error="error", id="id", borders=recipe.borders)
        assert_matches(db.find(**options), frame, recipe.borders, **options)
        update(db, pl.DataFrame, insert=recipe.rows(20, letters="abz"), delete=frame[:15].select("id"))
    with sqlslice.connect(path) as db:
        replaced = frame[-10:].with_columns(pl.col("c1").reverse())
        rescored = frame[-30:].select("id", pl.col("error") * (pl.col("id") % 3))
        update(db, engine, insert=replaced, delete=replaced.select("id"), errors=rescored)
        update(db, engine, errors=frame.select("id", pl.col("error").sqrt()))
        tallies = db.history().select("inserted", "deleted", "rescored").rows()
        assert tallies[1:3] == [(20, 15, 0), (10, 10, 20)]
        assert set(db.table("deltas")["operation"]) == {"insert", "delete", "rescore"}


def test_a_daily_job_run_twice_changes_nothing_more(engine):
    frame = pl.DataFrame({"id": range(300), "a": ["p", "q", "r"] * 100, "y": 1.0, "guess": 0.0})
    today = frame[280:].with_columns(pl.col("id") + 10, a=pl.lit("p"), guess=-2.0)
    labels = pl.DataFrame({"id": [3, 50, 305], "y": 5.0})
    job = {"upsert": engine(today), "errors": labels, "delete_where": "id < 20 -- the oldest"}
    now = pl.concat([frame[20:290], today]).update(labels, on="id")
    with sqlslice.connect() as db:
        db.load(engine(frame), label="y", prediction="guess", loss="absolute", id="id")
        db.find(learn=False)
        for _ in range(2):
            assert_matches(db.update(**job), now.select("id", "a", error=pl.col("y") - pl.col("guess")))
        assert db.history().select("inserted", "deleted", "rescored").rows()[1:] == [(20, 30, 1), (0, 0, 0)]
        assert set(db.table("deltas")["run_id"]) == {2}


def test_rows_without_an_id_can_be_deleted_by_a_condition(engine):
    frame = Recipe.random(0, columns=2, kinds=["text"]).rows(200).drop("id")
    with sqlslice.connect() as db:
        db.load(engine(frame), error="error")
        db.find(learn=False)
        now = pl.concat([frame.filter(pl.col("c0").ne_missing("a")), frame[:9]])
        assert_matches(db.update(delete_where="c0 = 'a'", insert=frame[:9]), now)
        assert_matches(db.find(learn=False, reuse=False), now)


def test_a_table_can_be_emptied_and_filled_again(engine):
    recipe = Recipe.random(0, columns=2, kinds=["text"])
    first, second = recipe.rows(100), recipe.rows(200)
    with sqlslice.connect() as db:
        db.load(engine(first), error="error", id="id")
        assert db.update(insert=engine(first.clear()), delete=engine(first)).rows == 0
        assert_matches(db.update(insert=second), second)


def test_bad_changes_are_refused_and_change_nothing(engine):
    recipe = recipe_for(0)
    frame, fresh = recipe.rows(100), recipe.rows(2)
    refusals = {
        "2 of the rows to insert have a duplicate 'id', which a stored row has already; the first is 3": {
            "insert": engine(frame[3:5])
        },
        "1 of the rows to delete have an unknown 'id'; the first is 777": {"delete": [1, 777]},
        "2 of the new errors have a duplicate 'id'; the first is 4": {"errors": engine(frame[[4, 4, 5]])},
        "1 of the rows to insert have no 'id'": {"insert": fresh.with_columns(id=pl.Series([None, 900]))},
        "'c2' of the data frame has 1 value that its type, BIGINT, cannot hold; the first is '1.6'": {
            "insert": engine(fresh.with_columns(c2=pl.Series([1.0, 1.6])))
        },
        "has no column 'c1'": {"insert": engine(fresh.drop("c1"))},
        "2 of 2 rows have an error that is NULL, negative": {"insert": fresh.with_columns(error=-1.0)},
    }
    with sqlslice.connect() as db:
        db.load(engine(frame), error="error", id="id", borders=recipe.borders)
        for message, change in refusals.items():
            with pytest.raises(sqlslice.DataError, match=message):
                db.update(**change)
        assert db.table("deltas").is_empty()
        converted = fresh.with_columns(pl.col("c2").cast(pl.Float32)).rename({"c0": "C0"})
        result = db.update(insert=engine(converted.select(reversed(converted.columns))))
        assert_matches(result, pl.concat([frame, fresh]), recipe.borders)


def test_bad_loads_are_refused(engine):
    frame = pl.DataFrame({"id": [1, 2, 2], "kind": ["a", "b", "x"], "error": [0.0, 1.0, 2.0]})
    with pytest.raises(sqlslice.DataError, match="2 of the rows have a duplicate 'id'; the first is 2"):
        sqlslice.find(engine(frame), error="error", id="id")
    with pytest.raises(sqlslice.DataError, match="has no rows"):
        sqlslice.find(engine(frame.clear()), error="error")
    for condition, reason in (("knd = 'a'", "knd"), ("kind::INTEGER > 0", "Could not convert")):
        with pytest.raises(sqlslice.OptionError, match=f"(?s)filter is .*{reason}"):
            sqlslice.find(engine(frame), error="error", filter=condition)
