"""A diff's figures equal those of the rows as they were at each run."""

import duckdb
import numpy as np
import polars as pl
import pytest

import sqlslice
from tests.tables import Recipe

SEARCH = {"k": 6, "distinct": False, "max_level": 2, "min_support": 5, "alpha": 0.9}


def figures(rows, where, alpha=0.9):
    with duckdb.connect() as client:
        client.register("snapshot", rows)
        errors = client.sql(f"SELECT error FROM snapshot WHERE {where}").pl()["error"]
    if errors.is_empty():
        return [0, None, None, None]
    lift = errors.mean() / rows["error"].mean()
    return [
        len(errors),
        errors.mean(),
        lift,
        alpha * (lift - 1) - (1 - alpha) * (len(rows) / len(errors) - 1),
    ]


def assert_right(db, snapshots, before, after):
    changes, listed = (
        db.diff(before, after),
        [db.result(run).slices["where"].to_list() for run in (before, after)],
    )
    assert changes["where"].is_unique().all()
    assert sorted(changes["where_before"].drop_nulls()) == sorted(listed[0])
    assert changes.drop_nulls("rank_after")["where"].to_list() == listed[1]
    for row in changes.to_dicts():
        expected = [figures(snapshots[run - 1], row["where"]) for run in (before, after)]
        for side, values, wheres in zip(("before", "after"), expected, listed, strict=True):
            assert [
                row[f"{name}_{side}"] for name in ("size", "error_mean", "lift", "score")
            ] == pytest.approx(values, rel=1e-8, abs=0)
            worded = row["where_before" if side == "before" else "where"]
            assert row[f"rank_{side}"] == (wheres.index(worded) + 1 if worded in wheres else None)
        if row["rank_before"] and row["rank_after"]:
            direction = "worse" if expected[1][1] > expected[0][1] else "better"
            assert row["change"] == (direction if row["moved"] else "same")
        else:
            assert row["change"] == ("new" if row["rank_after"] else "gone")
    return set(changes["change"])


@pytest.mark.parametrize("seed", range(5))
def test_mixed_updates(seed):
    recipe = Recipe.random(seed, columns=3)
    rows, counts = recipe.rows(150), pl.col("id") % 7 != 0
    snapshots = [rows.filter(counts)]
    with sqlslice.connect() as db:
        db.load(rows, error="error", id="id", filter="id % 7 <> 0")
        db.find(**SEARCH)
        for step in range(4):
            deleted = rows["id"].sample(45, seed=step)
            # Some ids return with other values at once, and may be re-scored in the same update.
            inserted = pl.concat([recipe.rows(20).with_columns(id=deleted[:20]), recipe.rows(25)])
            rows = pl.concat([rows.filter(~pl.col("id").is_in(deleted.implode())), inserted])
            rescored = rows.sample(50, seed=step).with_columns(pl.col("error").shuffle(seed=step))
            rows = rows.update(rescored, on="id")
            db.update(insert=inserted, delete=deleted, errors=rescored.select("id", "error"))
            snapshots.append(rows.filter(counts))
        seen = set().union(
            *(assert_right(db, snapshots, *pair) for pair in [(1, 2), (1, 5), (2, 4), (4, 3), (3, 3)])
        )
        assert {"new", "gone", "same"} <= seen
        assert db.diff().equals(db.diff(4, 5))


def test_rows_without_ids_and_a_huge_later_error():
    recipe = Recipe.random(1, columns=3)
    snapshots = [recipe.rows(100).drop("id")]
    with sqlslice.connect() as db:
        db.load(snapshots[0], error="error")
        db.find(**SEARCH)
        for inserted in (
            recipe.rows(150).drop("id"),
            snapshots[0][:40],
            snapshots[0][:9].with_columns(error=1e15),
        ):
            db.update(insert=inserted)
            snapshots.append(pl.concat([snapshots[-1], inserted]))
        assert {"new", "gone"} <= assert_right(db, snapshots, 1, 2) | assert_right(db, snapshots, 3, 4)


def two_groups(bad, name="group"):
    group = np.repeat(["a", "b"], 100)
    return pl.DataFrame({"id": range(200), name: group, "error": np.where(group == bad, 1, 0.1)})


@pytest.mark.parametrize("name", ["row", "run_id", "operation", "previous_error", "later", "first_delete"])
def test_columns_named_like_the_logs(name):
    with sqlslice.connect() as db:
        db.load(two_groups("a", name), error="error", id="id")
        db.find()
        db.update(delete=range(200), insert=two_groups("b", name))
        assert db.diff().select("change", "error_mean_before", "error_mean_after").rows() == [
            ("new", pytest.approx(0.1), 1),
            ("gone", 1, pytest.approx(0.1)),
        ]


def test_a_slice_whose_rows_are_all_deleted():
    with sqlslice.connect() as db:
        db.load(two_groups("a"), error="error", id="id")
        db.find()
        db.update(delete=range(200))
        assert db.diff().select("change", "size_before", "size_after", "lift_after").rows() == [
            ("gone", 100, 0, None)
        ]


@pytest.mark.parametrize(("name", "size"), [("group", 100), ("other", None)])
def test_the_rows_of_a_replaced_load_are_unknown(name, size):
    with sqlslice.connect() as db:
        db.load(two_groups("a"), error="error", id="id")
        db.find()
        db.load(two_groups("b", name), error="error", id="id", replace=True)
        db.find()
        assert db.diff().select("change", "size_before", "size_after").rows() == [
            ("new", None, 100),
            ("gone", 100, size),
        ]


def test_overwritten_predictions_are_not_guessed():
    rows = two_groups("a").select("id", label=0.0, guess="error")
    with sqlslice.connect() as db:
        db.load(rows, label="label", prediction="guess", loss="absolute", id="id", features=["guess"])
        db.find()
        db.update(errors=rows.select("id", pl.col("guess") * 3))
        assert db.diff().select("change", "size_before", "size_after").rows() == [
            ("new", None, 100),
            ("gone", 100, 0),
        ]
