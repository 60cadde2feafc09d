import gzip
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

from sqlslice.cli import main
from sqlslice.loop import Loop, Task
from sqlslice.loop.wording import distinguishing, price
from sqlslice.tailoring import Source, purchases

SCARCE, NOISY = "shop = 'scarce'", "shop = 'noisy'"


def shops(count, seed, scarce=0.1):
    """The shop 'scarce' follows a rule of its own. The shop 'noisy' only has more noise."""
    generator = np.random.default_rng(seed)
    shop = generator.choice(["plain", "noisy", "scarce"], count, p=[0.8 - scarce, 0.2, scarce])
    x, noise = generator.random(count), generator.normal(0, np.where(shop == "noisy", 2, 0.1))
    return pl.DataFrame({"shop": shop, "x": x, "y": np.where(shop == "scarce", 4 * np.sin(9 * x), x) + noise})


def planned(filterable=True, for_sale=None, **keys):
    defaults = {
        "target": "y",
        "train": shops(1500, 1, scarce=0.004),
        "validation": shops(1500, 2),
        "test": shops(1000, 3),
        "sources": [
            Source(shops(6000, 4) if for_sale is None else for_sale, "vendor", filterable=filterable)
        ],
        "budget": 300,
        "rounds": 2,
        "search": {"k": 2, "max_level": 1},
        "xgboost": {"n_estimators": 15, "learning_rate": 0.3, "max_depth": 4},
    }
    return Task(**defaults | keys)


def bought(loop):
    return loop.db.table("loop_rows").filter(pl.col("sqlslice_round") > 0)


def loss_of(loop, condition, part="test"):
    rows = "sqlslice.loop_rows JOIN sqlslice.loop_losses USING (sqlslice_row)"
    query = (
        f"SELECT round, loss FROM {rows} WHERE sqlslice_part = '{part}' AND {condition} ORDER BY sqlslice_row"
    )
    losses = loop.db.sql(query)
    return [losses.filter(round=number)["loss"].to_numpy() for number in range(loop.round + 1)]


def at_random(task, budget):
    loop = Loop(task)
    loop.train()
    loop.buy({"true": 10**9}, "random", budget)
    loop.train()
    return loop


def test_the_money_goes_to_the_scarce_group_in_every_round_and_beats_four_times_as_much_at_random():
    with Loop(planned()) as loop, at_random(planned(budget=None), 1200) as blind:
        assert loop.run()["cost"].to_list() == [0, 150, 150]
        assert (bought(loop)["shop"] == "scarce").mean() >= 0.8
        assert loss_of(loop, SCARCE)[-1].mean() < loss_of(blind, SCARCE)[-1].mean()


def test_a_scarce_group_is_served_even_if_the_search_lists_only_noise():
    def quiet(rows):
        return rows.with_columns(y=pl.when(shop="scarce").then(pl.col("y") / 4).otherwise("y"))

    parts = {name: quiet(getattr(planned(), name).data) for name in ("train", "validation", "test")}
    with Loop(planned(for_sale=quiet(shops(6000, 4)), rounds=1, **parts)) as loop:
        loop.run()
        assert not any("scarce" in where for where in loop.slices()["where"])
        assert (bought(loop)["shop"] == "scarce").mean() >= 0.8


def test_a_source_that_cannot_filter_gives_what_random_buying_would():
    with Loop(planned(False)) as loop:
        rounds = loop.run()
        assert rounds["rows_bought"].sum() == loop.spent > 150
        with at_random(planned(False), loop.spent) as blind:
            assert_frame_equal(bought(loop)["x", "y"], bought(blind)["x", "y"], check_row_order=False)


def test_the_papers_way_keeps_only_the_rows_of_a_quota():
    with Loop(planned(False, keep="quota", rounds=1)) as loop:
        loop.run()
        assert set(bought(loop)["shop"]) == {"scarce"}
        assert len(bought(loop)) + len(loop.purchase(1).surplus) == loop.spent


def test_the_cheapest_way_to_the_scarce_rows_is_taken():
    sources = [Source(shops(3000, 4), "dear", 20, filterable=True), Source(shops(3000, 5, 0.5), "cheap", 1)]
    with Loop(planned(sources=sources, rounds=1)) as loop:
        loop.run()
        assert loop.purchases()["drawn"].to_list() == [0, pytest.approx(300, abs=40)]


@pytest.mark.parametrize("estimator", [None, Ridge()])
def test_noise_alone_is_not_bought_for(estimator):
    parts = {name: shops(1500, seed, 0) for seed, name in enumerate(("train", "validation", "test"))}
    with Loop(planned(for_sale=shops(3000, 4, 0), **parts, xgboost={}), estimator=estimator) as loop:
        loop.run()
        assert (loop.spent, loop.forecast()["helps"].any()) == (0, False)
        assert "No purchase is expected to help: more rows" in loop.stopped


def test_buying_ends_once_a_scarce_group_is_learnt():
    def offset(rows):
        noise = pl.Series(np.random.default_rng(len(rows)).normal(0, 0.5, len(rows)))
        return rows.with_columns(y=pl.when(shop="scarce").then(pl.col("x") + 4 + noise).otherwise("y"))

    parts = {name: offset(getattr(planned(), name).data) for name in ("train", "validation", "test")}
    with Loop(planned(for_sale=offset(shops(30_000, 4)), budget=2400, rounds=4, **parts)) as loop:
        loop.run()
        assert 0 < loop.spent <= 1200
        assert loss_of(loop, SCARCE)[-1].mean() < 0.35
        assert "No purchase is expected to help" in loop.stopped


def test_it_stops_if_the_sources_lack_what_would_help():
    with Loop(planned(for_sale=shops(500, 4, 0))) as loop:
        loop.run()
        assert (loop.spent, "sources lack" in loop.stopped) == (0, True)


def test_the_forecast_ignores_test_rows_and_the_labels_for_sale():
    def forecast(task):
        with Loop(task) as loop:
            loop.train()
            loop.find()
            return loop.forecast()

    plain = forecast(planned())
    assert_frame_equal(
        plain, forecast(planned(for_sale=shops(6000, 4).with_columns(y=-pl.col("x")), test=shops(50, 9, 0.7)))
    )
    [scarce], [noisy] = (plain.filter(description=each).to_dicts() for each in (SCARCE, NOISY))
    assert (scarce["helps"], scarce["wanted"], noisy["helps"], noisy["wanted"]) == (True, 150, False, 0)
    assert scarce["validation_loss"] > scarce["expected_gain"] > scarce["random_gain"] > 0


def test_the_measured_gain_is_the_paired_difference_and_near_the_forecast():
    with Loop(planned(rounds=1)) as loop:
        loop.run()
        for row in loop.gains().to_dicts():
            gains = np.subtract(*loss_of(loop, row["where"], "validation"))
            margin = 1.96 * gains.std(ddof=1) / len(gains) ** 0.5
            assert [row["ci_low"], row["gain"], row["ci_high"]] == pytest.approx(
                gains.mean() + margin * np.arange(-1, 2)
            )
        [scarce] = loop.gains().filter(description=SCARCE).to_dicts()
        assert scarce["gain"] == pytest.approx(scarce["expected_gain"], rel=0.2)


@pytest.mark.parametrize("strategy", ["lp", "explore-lp"])
def test_any_condition_can_be_bought_for(strategy):
    def dated(rows):
        return rows.with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len())))

    extra = "isodow(day) IN (6, 7) AND shop NOT IN ('plain') AND length(shop) >= 5 -- weekends"
    parts = {name: dated(getattr(planned(), name).data) for name in ("train", "validation", "test")}
    keys = {"quotas": {"extra": {extra: 90}}, "rounds": 1, "budget": None, "strategy": strategy}
    with Loop(planned(for_sale=dated(shops(3000, 4)), **parts, **keys)) as loop:
        loop.run()
        assert len(bought(loop).filter(pl.col("day").dt.weekday() > 5, pl.col("shop") != "plain")) >= 90
        assert extra in loop.gains()["where"]


def test_a_changed_quota_may_take_more_than_the_rounds_part_but_not_more_than_its_limit():
    with Loop(planned(round_budget=200)) as loop:
        loop.train()
        loop.find()
        assert loop.spending_limit == 150
        loop.want(dict.fromkeys(loop.quotas(), 0) | {next(iter(loop.quotas())): 250})
        purchase = loop.buy()
        assert purchase.cost == 200
        assert purchase.notes[-1].endswith("lacks 50 of 250 rows: the round's limit of 200.00 is reached.")


def test_classes_of_which_half_the_rows_lack_one(task):
    def classes(rows):
        return rows.with_columns(y=(pl.col("shop") == "rare") | (pl.int_range(pl.len()) == 0))

    with Loop(task(classes, quotas={}, budget=40, rounds=1)) as loop:
        losses = loop.run()["test_loss"]
        assert losses[1] < losses[0] / 2


def test_rows_with_new_ids_are_no_copies_where_values_repeat_by_chance(task):
    generator = np.random.default_rng(0)
    every = pl.DataFrame({name: generator.integers(0, 20, 3300) for name in "abcy"}).with_row_index("id")
    parts = {name: every.slice(100 * n, 100) for n, name in enumerate(("train", "validation", "test"))}
    with Loop(task(**parts, sources=[Source(every[300:], "all")], id="id", problem="regression")) as loop:
        loop.train()
        assert (loop.buy({"true": 5000}).notes[:-1], loop.notes) == ([], [])
        assert sorted(bought(loop)["id"]) == list(range(300, 3300))


def test_a_loop_that_the_released_version_began_goes_on_as_it_was_set_up(rows, tmp_path):
    path = tmp_path / "old.duckdb"
    path.write_bytes(
        gzip.decompress((Path(__file__).parents[1] / "fixtures/loop_format_1.duckdb.gz").read_bytes())
    )
    before = purchases(path)
    assert (before.cost, len(before.surplus)) == (30, 0)
    task = Task(
        target="y",
        **{"train": rows(100, 1, 0), "validation": rows(200, 2), "test": rows(100, 3)},
        sources=[Source(rows(4000, 4, 0.1), "cheap", 0.1)],
        rounds=2,
        round_budget=30,
        search={"k": 2, "max_level": 1},
        xgboost={"n_estimators": 3, "learning_rate": 0.3, "n_jobs": 1},
    )
    with Loop(task, path) as loop:
        assert loop.run()["spent"].to_list() == [0, 30, 60]
        assert set(loop.db.table("purchase_quotas")["wanted"]) == {500}
        assert all(
            added == kept < drawn for added, kept, drawn in loop.purchases()["added", "kept", "drawn"].rows()
        )
        assert loop.db.table("paid_rows")["content"].n_unique() == 600
        assert loop.gains()["round"].unique().to_list() == [1, 2]


def test_the_terminal_shows_the_forecast_and_then_the_gains(tmp_path, capsys):
    for name, rows in (
        ("train", shops(1500, 1, 0.004)),
        ("other", shops(1500, 2)),
        ("vendor", shops(3000, 4)),
    ):
        rows.write_parquet(tmp_path / f"{name}.parquet")
    (path := tmp_path / "task.toml").write_text(
        'target = "y"\ntrain = "train.parquet"\nvalidation = "other.parquet"\ntest = "other.parquet"\n'
        "rounds = 1\nbudget = 3\nsearch = { k = 2, max_level = 1 }\nxgboost = { n_estimators = 25 }\n"
        'sources = [{ name = "v", data = "vendor.parquet", cost = 0.015, filterable = true }]'
    )
    assert main(["loop", str(path)]) == 0
    before, after = capsys.readouterr().out.split("What each purchase gained")
    assert "will not help" in next(line for line in before.splitlines() if line.startswith(NOISY))
    assert " 0.015 " in before
    assert " to " in next(line for line in after.splitlines() if line.startswith(SCARCE))
    assert main(["loop", str(path), "--format", "json", "--db", str(tmp_path / "other.duckdb")]) == 0
    assert json.loads(capsys.readouterr().out)["gains"][-1]["random_gain"] > 0


def test_prices_and_close_losses_read_as_they_are():
    assert list(map(price, (0.015, 2, 1234.5, 1e-5))) == ["0.015", "2.00", "1,234.50", "0.00001"]
    for losses, texts in (
        ([23.21, 23.18], ["23.21", "23.18"]),
        ([23.2, 23.2, 0.5], ["23.2", "23.2", "0.500"]),
    ):
        assert list(map(distinguishing(losses), losses)) == texts
