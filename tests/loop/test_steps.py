import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sqlslice
from sqlslice import progress
from sqlslice.loop import Loop
from sqlslice.tailoring import Source

RARE = "shop = 'rare'"


def training_rows(loop):
    return loop.db.table("loop_rows").filter(sqlslice_part="train")


def test_buying_mends_the_slice_and_every_figure_equals_brute_force(task):
    with Loop(task(keep="quota")) as loop:
        rounds, slices = loop.run(), loop.slices()
        assert rounds["round"].to_list() == [0, 1, 2]
        assert rounds["test_loss"][-1] < rounds["test_loss"][0] / 5
        assert loop.db.history()["operation"].to_list() == ["find", "update", "update"]
        stored = loop.db.table("loop_rows")
        for line in rounds.to_dicts():
            seen = stored.filter(pl.col("sqlslice_round") <= line["round"])
            seen = seen.with_columns(
                loss=(loop.model(line["round"]).predict(seen["shop", "x", "z"]) - seen["y"]) ** 2
            )
            own = slices.filter(round=line["round"])
            for part in ("train", "validation", "test"):
                rows = seen.filter(sqlslice_part=part)
                assert line[f"{part}_loss"] == pytest.approx(rows["loss"].mean())
                for each in own.to_dicts():
                    with duckdb.connect() as connection:
                        inside = connection.from_arrow(rows.to_arrow()).filter(each["where"]).pl()
                    assert each[f"{part}_rows"] == len(inside)
                    assert each[f"{part}_loss"] == pytest.approx(inside["loss"].mean())
            assert line["test_gap"] == pytest.approx(own["test_loss"].max() - line["test_loss"])
        assert rounds["spent"][-1] == pytest.approx(loop.db.table("purchases")["cost"].sum())
        assert rounds["train_rows"][-1] == 400 + rounds["rows_bought"].sum()


@pytest.mark.parametrize("part", ["validation", "train"])
def test_the_kept_up_search_equals_a_fresh_one(task, rows, part):
    borders = {"x": [0.25, 0.5, 0.75], "z": [0.5]}
    quotas = {"rows": 20, "extra": {RARE: 20}}
    with Loop(task(train=rows(400, 1, rare=0.05), search_on=part, borders=borders, quotas=quotas)) as loop:
        last = loop.run().row(-1, named=True)
        kept = loop.db.result()
        fresh = sqlslice.find(
            loop.db.table("data"),
            error="sqlslice_loss",
            id="sqlslice_row",
            ignore=["y"],
            borders=borders,
            k=2,
            max_level=2,
        )
        assert kept.error_mean == pytest.approx(last[f"{part}_loss"])
        assert kept.rows == (last["train_rows"] if part == "train" else 400)
        assert kept.slices["where"].to_list() == fresh.slices["where"].to_list()


def test_a_loop_that_is_interrupted_again_and_again_ends_as_one_that_is_not(task, tmp_path):
    plan = task(budget=45.0, warm_start=True)
    with Loop(plan) as whole:
        expected, expected_rows = whole.run(), training_rows(whole)

    def interrupt(step, done):
        if step not in seen:
            seen.add(step)
            raise KeyboardInterrupt

    seen = set()
    while True:
        try:
            with progress.watch(interrupt), Loop(plan, tmp_path / "loop.duckdb") as loop:
                assert_frame_equal(loop.run(), expected)
                assert_frame_equal(training_rows(loop), expected_rows)
                assert loop.spent <= 45
                break
        except KeyboardInterrupt:
            continue
    assert {"Buying rows", "Saving", "Training the model of round 1"} <= seen


def test_each_step_is_done_once(task):
    with Loop(task()) as loop:
        assert (loop.train(), loop.train(), loop.next_step) == (0, 0, "find")
        loop.find()
        loop.want(dict.fromkeys(loop.quotas(), 0) | {next(iter(loop.quotas())): 7})
        simulated = loop.simulate(["lp"])
        assert loop.preview().cost > 0 == loop.spent
        first, second = loop.buy(), loop.buy(strategy="random")
        assert_frame_equal(first.rows, second.rows)
        assert first.cost == second.cost == loop.spent == simulated["total_cost"][0]
        assert (len(first.rows), len(training_rows(loop))) == (7, 407 + len(first.surplus))


def test_steps_out_of_order_say_what_comes_first(task):
    with Loop(task()) as loop:
        with pytest.raises(sqlslice.OptionError, match="Train one first"):
            loop.find()
        loop.train()
        assert loop.slices().is_empty()
        with pytest.raises(sqlslice.OptionError, match="Find them first"):
            loop.buy()


def test_the_budget_holds_over_restarts_and_may_be_raised(task, tmp_path):
    for budget, rounds in ((10.0, 2), (10.0, 2), (5.0, 2), (15.0, 3)):
        with Loop(task(budget=budget, rounds=5), tmp_path / "loop.duckdb") as loop:
            assert len(loop.run()) == rounds
            assert max(budget, 10) - 0.1 < loop.spent <= max(budget, 10)
            assert "budget is spent" in loop.stopped


def test_test_rows_steer_nothing(task, rows):
    other = rows(300, 9, rare=0.9).with_columns(pl.col("y") * -50, shop=pl.lit("new"))
    with Loop(task()) as one, Loop(task(test=other)) as two:
        steered = ["train_loss", "validation_loss", "validation_gap", "cost"]
        assert_frame_equal(one.run()[steered], two.run()[steered])
        assert_frame_equal(training_rows(one).drop("sqlslice_row"), training_rows(two).drop("sqlslice_row"))


def test_notes_on_one_row_are_in_the_singular(task, rows):
    train = rows(400, 1)
    unlabelled = rows(1, 9).with_columns(y=pl.lit(None, pl.Float64))
    test = pl.concat([rows(400, 3), train[:1], unlabelled])
    source = Source(pl.concat([rows(50, 4), train[:1]]), "shop")
    with Loop(task(train=train, test=test, sources=[source])) as loop:
        loop.train()
        notes = " ".join(loop.notes + loop.buy({"true": 5}).notes)
    for words in ("Left out 1 test row with", "also hold 1 test row,", "1 row will not be bought"):
        assert words in notes


@pytest.mark.parametrize("key", [None, "id"])
def test_copies_are_neither_paid_for_nor_added(task, rows, key):
    every = rows(1250, 7).with_row_index("id").with_columns(z=pl.when(pl.col("z") > 0.1).then("z"))
    parts = {name: every.slice(400 * n, 400) for n, name in enumerate(("train", "validation", "test"))}
    renumbered = every.with_columns(
        pl.col("id") + 5000, pl.col("x").cast(pl.Float32), pl.col("z").fill_null(np.nan)
    )
    sources = [Source(every, "same", 1, id="id"), Source(renumbered, "renumbered", 1, id="id")]
    with Loop(task(**parts, sources=sources, id=key, features=["shop", "x", "z"])) as loop:
        loop.train()
        bought = loop.buy({"true": 5000})
        assert bought.cost <= 100
        assert "1,200 rows will not be bought" in bought.notes[0]
        added = training_rows(loop).filter(sqlslice_round=1)
        assert sorted(added["y"]) == sorted(every.tail(50)["y"])
        loop.train()
        assert loop.buy({"true": 5000}).cost == 0
        assert loop.next_step == "find"


def test_with_an_id_rows_that_only_look_alike_are_bought(task, rows):
    every = rows(1300, 7).select("shop", y=pl.col("y") > 0.5).with_row_index("id")
    parts = {name: every.slice(400 * n, 400) for n, name in enumerate(("train", "validation", "test"))}
    with Loop(task(**parts, sources=[Source(every, "all")], id="id")) as loop:
        loop.train()
        assert sorted(loop.buy({"true": 5000}).rows["id"]) == list(range(1200, 1300))


def test_a_changed_task_or_changed_data_is_refused(task, rows, tmp_path):
    path = tmp_path / "loop.duckdb"
    with Loop(task(), path) as loop:
        loop.train()
        loop.find()
    for keys, message in (
        ({"seed": 1}, "another seed"),
        ({"features": ["x"]}, "another features"),
        ({"test": rows(400, 8)}, "test rows are not those"),
    ):
        with pytest.raises(sqlslice.SqlsliceError, match=message):
            Loop(task(**keys), path)
    with Loop(task(test=rows(400, 3).reverse(), strategy="random"), path) as loop:
        assert loop.round == 0


def test_a_database_with_other_data_is_left_alone(task, rows):
    with sqlslice.connect() as db:
        db.load(rows(50, 1), error="x")
        with pytest.raises(sqlslice.DatabaseError, match="another database"):
            Loop(task(), db)


def test_a_broken_source_costs_nothing(task, rows):
    with Loop(task(sources=[Source(rows(99, 4), "good"), Source(rows(99, 5).drop("z"), "bad")])) as loop:
        with pytest.raises(sqlslice.DataError, match=r"'bad'.*'z'"):
            loop.run()
        assert (loop.spent, loop.next_step) == (0, "buy")


def test_two_connections_cannot_both_buy_a_round(task, tmp_path):
    plan = task(rounds=1, database=tmp_path / "loop.duckdb")
    with Loop(plan) as one, Loop(plan) as two:
        one.run()
        with one.db.writing():
            bought = one.buy({RARE: 5})
            with pytest.raises(sqlslice.DatabaseError, match="Another connection"):
                two.buy({RARE: 5})
        assert two.buy({RARE: 5}).cost == bought.cost
        assert two.purchases().filter(round=2)["kept"].sum() == 5


def test_a_loop_whose_database_was_started_anew_stops(task, tmp_path):
    path = tmp_path / "loop.duckdb"
    with (
        Loop(task(), path) as old,
        Loop(task(seed=1), path),
        pytest.raises(sqlslice.DatabaseError, match="another loop"),
    ):
        old.train()


def test_rows_with_a_duration_are_bought(task):
    with Loop(
        task(lambda rows: rows.with_columns(wait=pl.duration(hours=pl.col("z") * 9)), rounds=1)
    ) as loop:
        assert loop.run()["rows_bought"][1] > 0
