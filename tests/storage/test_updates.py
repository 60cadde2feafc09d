import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest

import sqlslice
from tests.oracle import assert_matches
from tests.tables import Recipe

PLAIN = {"ranges": False, "distinct": False}


@pytest.fixture
def db(tmp_path):
    with sqlslice.connect(tmp_path / "audit.duckdb") as database:
        yield database


def blocks(*groups):
    rows = [(a, b, float(error)) for a, b, error, count in groups for _ in range(count)]
    return pl.DataFrame(rows, ["a", "b", "error"], orient="row").with_row_index("id").cast({"id": pl.Int64})


OVERSHADOWED = blocks(
    ("a1", "b1", 9, 10),
    ("a2", "b2", 2, 20),
    ("a2", "b3", 0, 20),
    ("a3", "b2", 0, 20),
    ("a3", "b3", 0.5, 180),
)


def test_a_pruned_slice_that_the_delta_does_not_touch_can_become_the_best(db):
    frame = OVERSHADOWED
    options = {"k": 1, "alpha": 0.95, "min_support": 5, **PLAIN}
    db.load(frame, error="error", id="id")
    assert db.find(**options).slices["size"].to_list() == [10]
    assert "a = 'a2' AND b = 'b2'" not in db.table("lattice")["description"]
    added = blocks(("a3", "b3", 1, 1)).with_columns(id=251)
    result = db.update(insert=added, delete=range(9))
    assert result.slices["description"].to_list() == ["a = 'a2' AND b = 'b2'"]
    assert_matches(result, pl.concat([frame[9:], added], how="vertical_relaxed"), **options)


@pytest.mark.parametrize("errors", ["binary", "continuous"])
@pytest.mark.parametrize("options", [{}, {"alpha": 0.9, **PLAIN}])
def test_a_small_update_reads_only_the_delta(errors, options):
    db, untouched = sqlslice.connect(connection := duckdb.connect()), sqlslice.connect()
    recipe = Recipe(np.random.default_rng(0), ["number", "text", "small", "number"], errors, 0)
    frame, added = recipe.rows(50_000), recipe.rows(6)
    for each in (db, untouched):
        each.load(frame, error="error", id="id")
        each.find(k=2, **options)
    # A search that read the stored rows again would notice that these have changed.
    connection.execute("UPDATE sqlslice.loaded SET error = 1 - error WHERE id > 100")
    result = db.update(insert=added, delete=[5, 50])
    assert result.pruning["evaluated"].sum() == 0
    assert result.slices.equals(untouched.update(insert=added, delete=[5, 50]).slices)
    assert result.slices.equals(untouched.find(k=2, reuse=False, **options).slices)


@pytest.mark.parametrize("strategy", ["P1", "P2", "P3"])
def test_each_strategy_has_its_count_and_its_switch(db, strategy):
    recipe = Recipe(np.random.default_rng(1), ["text", "flag"] * 3, "binary", 0)
    db.load(recipe.rows(3000), error="error", id="id")
    db.find(k=3, alpha=0.95, min_support=190 if strategy == "P1" else 8, **PLAIN)
    count = f"pruned_{strategy.lower()}"
    on = db.update(insert=recipe.rows(2))
    off = db.update(strategies={"P1", "P2", "P3"} - {strategy})
    assert (on.pruning[count].sum() > 0, off.pruning[count].sum()) == (True, 0)
    assert off.slices.equals(on.slices)


def test_an_approximate_update_says_so_and_the_next_run_is_exact(db):
    db.load(OVERSHADOWED, error="error", id="id")
    db.find(k=1, alpha=0.95, min_support=10, **PLAIN)
    rough = db.update(delete=[0], approximate=True)
    assert (rough.exact, rough.pruning["pruned_p4"].sum() > 0) == (False, True)
    assert "approximate" in rough.notes[1]
    exact = db.update()
    assert (exact.exact, exact.slices["size"].to_list()) == (True, [20])


def test_an_approximate_update_without_stored_sums_searches_every_level(db):
    frame = Recipe.random(0, columns=4).rows(500)
    db.load(frame, error="error", id="id")
    assert db.update(approximate=True).slices.equals(sqlslice.find(frame, error="error", id="id").slices)


def test_other_options_reuse_stored_sums(db):
    db.load(Recipe.random(0, columns=4).rows(3000), error="error", id="id")
    db.find(k=10, **PLAIN)
    assert db.find(k=3, max_level=2, **PLAIN).pruning["evaluated"].sum() == 0
    assert db.find(k=3, reuse=False, **PLAIN).pruning["reused"].sum() == 0


def test_a_new_category_is_a_new_predicate_and_columns_match_by_name(db):
    db.load(blocks(("m", "x", 1, 40), ("n", "x", 0, 40)), error="error", ignore=["id"])
    result = db.update(insert=blocks(("a", "x", 9, 10)).select("error", B="b", a="a"))
    assert result.slices.select("description", "size").row(0) == ("a = 'a'", 10)
    assert "a = 'a'" in db.table("predicates")["description"]


def test_stored_cubes_outlast_a_new_category(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.random((30_000, 5)), list("vwxyz")).insert_column(
        0, pl.Series("kind", rng.choice(["m", "n", "o"], 30_000))
    )
    v, w, x, y, z = map(pl.col, "vwxyz")
    frame = frame.with_columns(error=2.0 * (v + w > 1.3) + 1.5 * (x + y < 0.7) + (z > 0.8) + 0.1)
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        db.load(frame, error="error")
        db.find(learn=False)
        before, cells = db.sql("FROM sqlslice.cubes ORDER BY cube_id"), len(db.sql("FROM sqlslice.cells"))
        db.update(insert=frame[:1].with_columns(kind=pl.lit("a")))
        after = db.sql("FROM sqlslice.cubes ORDER BY cube_id")[: len(before)]
        assert after.drop("cover").equals(before.drop("cover"))
        assert not after["cover"].equals(before["cover"])
        assert len(db.sql("FROM sqlslice.cells")) > cells
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        assert db.update(insert=frame[:12]).slices.equals(db.find(reuse=False, learn=False).slices)


@pytest.mark.parametrize("rows_per_update", [10, 3000])
def test_a_rare_value_that_becomes_frequent_is_found(db, rows_per_update):
    db.load(pl.DataFrame({"user": [f"u{number}" for number in range(2000)], "error": 0.1}), error="error")
    for _ in range(3):
        result = db.update(insert=pl.DataFrame({"user": ["u7"] * rows_per_update, "error": 5.0}))
    assert result.slices.select("description", "size").rows() == [("user = 'u7'", 3 * rows_per_update + 1)]


def month(number, error):
    days = [dt.date(2024, number, 1 + row % 28) for row in range(280)]
    return pl.DataFrame({"day": days, "error": error, "size": np.arange(280) % 14})


def test_borders_stay_while_they_fit_and_given_ones_always(db):
    def borders():
        return db.table("features")["borders"].to_list()

    db.load(month(1, 0.1), error="error", borders={"size": [3]})
    db.find(learn=False)
    before = borders()
    assert not any("fitted again" in note for note in db.update(insert=month(2, 1.0)[:20]).notes)
    assert borders() == before
    result = db.update(insert=month(2, 1.0)[20:])
    assert "outgrown the bins of 'day'" in result.notes[1]
    assert result.slices["description"][0] == "day >= 2024-02-01"
    assert borders()[1] == before[1] == ["3"]


def test_a_new_value_refits_a_column_with_a_bin_per_value(db):
    db.load(pl.DataFrame({"stars": [1, 3] * 50, "error": 0.1}), error="error")
    db.find(learn=False)
    result = db.update(insert=pl.DataFrame({"stars": [2] * 20, "error": 1.0}))
    assert result.slices["description"].to_list() == ["stars = 2"]
    assert "fitted again" in result.notes[1]


def test_the_filter_holds_in_updates_and_new_predictions_can_bring_rows_in(db):
    frame = pl.DataFrame(
        {"id": range(60), "a": ["p", "q"] * 30, "y": [1, 0] * 30, "guess": [0] * 40 + [None] * 20}
    )
    db.load(frame, label="y", prediction="guess", id="id", filter="guess IS NOT NULL")
    assert db.update(insert=frame[50:].with_columns(pl.col("id") + 100), delete=[59]).rows == 40
    result = db.update(errors=pl.DataFrame({"id": [40, 41, 0], "guess": [0.3, 0.3, None]}))
    assert result.slices.select("description", "size", "error_sum").rows() == [("a = 'p'", 20, 20)]
    assert len(db.table("data")) == result.rows == 41
    assert dict(db.table("deltas")["operation"].value_counts().rows()) == {
        "insert": 10,
        "delete": 1,
        "rescore": 3,
    }


def test_new_probabilities_come_for_all_classes_or_none(db):
    frame = pl.DataFrame(
        {"id": range(60), "a": ["p", "q"] * 30, "y": [0, 1, 2] * 20, "p0": 0.2, "p1": 0.3, "p2": 0.5}
    )
    db.load(frame, label="y", prediction=["p0", "p1", "p2"], id="id")
    with pytest.raises(sqlslice.DataError, match="no column 'p1'"):
        db.update(errors=frame.select("id", "p0"))
    assert db.update(errors=frame.select("id", y=2)).error_mean == pytest.approx(np.log(2))


ROW = pl.DataFrame({"id": [500], "a": "p", "n": 1, "error": 1.0})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delete": [1, 999]}, "unknown 'id'; the first is 999"),
        ({"delete": [1, 1]}, "duplicate 'id'"),
        ({"delete": ["x"]}, "'id'"),
        ({"delete": [None, 1]}, "have no 'id'"),
        ({"insert": ROW.with_columns(id=3)}, "a stored row has already"),
        ({"insert": pl.concat([ROW, ROW])}, "duplicate 'id'"),
        ({"insert": ROW.drop("a")}, "no column 'a'"),
        ({"insert": ROW.with_columns(n=1.6)}, "1.6"),
        ({"insert": ROW.with_columns(error=-1.0), "delete": [1]}, "negative"),
        ({"errors": ROW}, "unknown 'id'"),
        ({"errors": ROW.with_columns(id=1), "delete": [1]}, "unknown 'id'"),
        ({"errors": ROW.drop("error")}, "no column 'error'"),
        ({"errors": pl.DataFrame({"id": range(400), "error": float("inf")})}, "400 of 400 rows"),
        ({"upsert": pl.concat([ROW, ROW])}, "rows to upsert have a duplicate"),
        ({"upsert": ROW, "insert": ROW}, "rows to insert or upsert have a duplicate"),
        ({"upsert": ROW.with_columns(id=1, error=None)}, "NULL"),
        ({"delete_where": "b = 1"}, 'delete_where is .*"b"'),
        ({"delete_where": "n"}, "true or false"),
        ({"delete_where": ""}, "delete_where is ''"),
        ({"delete_where": "false) OR (true"}, "delete_where is"),
        ({"delete_where": "a::INTEGER > 0"}, "convert"),
        ({"delete_where": "id < 9", "errors": ROW}, "unknown 'id'"),
        ({"strategies": ["P9"]}, "strategies is"),
    ],
)
def test_a_bad_update_changes_nothing(db, change, message):
    frame = pl.DataFrame({"id": range(400), "a": ["p", "q"] * 200, "n": 1, "error": [1.0, 0.0] * 200})
    db.load(frame, error="error", id="id")
    first = db.find()
    before = [db.table(name) for name in ("data", "deltas", "runs", "slice_sums")]
    with pytest.raises(sqlslice.SqlsliceError, match=message):
        db.update(**change)
    assert all(
        db.table(name).equals(table)
        for name, table in zip(("data", "deltas", "runs", "slice_sums"), before, strict=True)
    )
    assert db.update().slices.equals(first.slices)


@pytest.mark.parametrize("change", [{"delete": [1]}, {"errors": ROW}, {"upsert": ROW}])
def test_deletes_and_new_errors_need_an_id(db, change):
    db.load(ROW, error="error")
    with pytest.raises(sqlslice.OptionError, match="loaded without id"):
        db.update(**change)


@pytest.mark.parametrize(
    "ids", [[0], (0,), np.array([0]), pl.Series([0]), pl.DataFrame({"ID": [0]}), 0], ids=type
)
def test_ids_to_delete_come_in_many_forms(db, ids):
    db.load(blocks(("p", "x", 1, 20)), error="error", id="id")
    assert db.update(delete=ids).rows == 19
    assert db.update(delete=[], insert=blocks(("p", "x", 1, 1))[:0]).rows == 19
