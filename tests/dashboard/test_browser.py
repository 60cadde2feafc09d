import subprocess
import sys
import time
from contextlib import contextmanager

import polars as pl
import pytest

import sqlslice
from sqlslice.display.text import count, number, times
from sqlslice.loop import Loop
from sqlslice.loop.wording import distinguishing, money

expect = pytest.importorskip("playwright.sync_api").expect


def press(page, text):
    page.get_by_text(text, exact=True).locator("visible=true").click()


def enter(field, value):
    field.fill(str(value))
    field.press("Enter")


def cells(page, table):
    rows = page.locator(f"#{table}-table tbody tr")
    rows.first.wait_for()
    return [[" ".join(text.split()) for text in row.locator("td").all_inner_texts()] for row in rows.all()]


def once_idle(path):
    """The database, which the running dashboard must let go of."""
    for _ in range(200):
        try:
            return sqlslice.connect(path)
        except sqlslice.DatabaseError:
            time.sleep(0.1)
    raise AssertionError("The idle dashboard holds the file")


@contextmanager
def held_by_another_program(path):
    once_idle(path).close()
    script = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        assert other.stdout.readline()
        yield


def go_round(page, number, wanted):
    """From step 1 to step 1. Returns the list of slices, and the simulated cost of `lp`."""
    press(page, "Go on to Find")
    press(page, "Find slices")
    listed = cells(page, "slices")
    enter(page.locator(".wanted input").first, wanted)
    expect(page.locator(".saved").first).to_have_text("✓")
    press(page, "Go on to Acquire")
    assert [listed[0][1], str(wanted)] in [line[:2] for line in cells(page, "shares")]
    press(page, "Simulate")
    costs = {line[0]: line[1] for line in cells(page, "simulation")}
    page.get_by_text("Buy and add to training").dblclick()
    press(page, "Go on to Train")
    press(page, f"Train round {number}")
    expect(page.get_by_text(f"The model of round {number} has seen")).to_be_visible()
    return listed, costs["lp"]


def test_twice_round_the_four_steps_with_a_restart_between(task, serving, visit):
    with serving(task) as url:
        page = visit(url)
        press(page, "Train the first model")
        first = go_round(page, 1, 41)
        page.close()
    with serving(task) as url:
        page = visit(url)
        second = go_round(page, 2, 17)
        known = cells(page, "known")
        page.locator("nav a").last.click()
        page.reload()
        shown_rounds, trends = cells(page, "rounds"), cells(page, "trends")
        page.locator("#tradeoff .scatterlayer .point").first.wait_for()
        drawn = page.evaluate("document.querySelector('#tradeoff .js-plotly-plot').data[0]")
        assert not page.locator("main img").count()
        with once_idle(task.database) as db:
            rounds, slices = (
                db.table("loop_rounds").sort("round"),
                db.table("loop_slice_losses").sort("slice", "round"),
            )
            assert db.table("purchases")["key"].sort().to_list() == ["round 1", "round 2"]
            assert db.table("purchase_quotas").filter(position=0)["wanted"].to_list() == [41, 17]
            results = [db.result(run_id).slices for run_id in rounds["run_id"][:2]]
    for (listed, cost), found, paid in zip((first, second), results, rounds["cost"][1:], strict=True):
        assert cost == money(paid)
        assert [[*line[1:4], line[5]] for line in listed] == [
            [row["description"], count(row["size"]), number(row["error_mean"]), times(row["lift"])]
            for row in found.to_dicts()
        ]
    assert "<img" in first[0][0][1]
    assert [[line[1], line[2], line[5]] for line in shown_rounds] == [
        [distinguishing(rounds["test_loss"])(loss), number(gap), money(spent)]
        for loss, gap, spent in rounds["test_loss", "test_gap", "spent"].rows()
    ]
    assert (drawn["x"], drawn["y"]) == (rounds["test_gap"].to_list(), rounds["test_loss"].to_list())
    assert [cell for line in trends for cell in line[2:5]] == [
        distinguishing(own["test_loss"])(loss)
        for own in slices.partition_by("slice")
        for loss in own["test_loss"]
    ]
    assert [line[5] for line in known] == list(map(number, slices.filter(round=2)["validation_loss"]))


def test_failures_say_what_to_do_and_spend_nothing(task, serving, visit, tmp_path):
    with Loop(task) as loop:
        loop.train()
        loop.find()
    (tmp_path / "dear.parquet").rename(tmp_path / "away")
    with serving(task) as url:
        page = visit(f"{url}#acquire")
        expect(page.get_by_role("alert")).to_contain_text("The source 'dear' cannot be used")
        (tmp_path / "away").rename(tmp_path / "dear.parquet")
        press(page, "Look at the sources")
        assert cells(page, "shares")[0][1] == "30"
        with once_idle(task.database) as db, Loop(task, db) as loop:  # the page does not hear of this
            loop.want(dict.fromkeys(loop.quotas(), 900))
        press(page, "Buy and add to training")
        expect(page.get_by_role("alert")).to_contain_text("nothing was bought")
        expect(page.locator("#shares-table")).to_contain_text("900")
        with held_by_another_program(task.database):
            press(page, "Buy and add to training")
            expect(page.get_by_role("alert")).to_contain_text("Another program has loop.duckdb open")
    with Loop(task) as loop:
        assert loop.spent == 0


def test_what_is_shown_is_what_is_bought(task, serving, visit, tmp_path):
    task = task.model_copy(
        update={"quotas": task.quotas.model_copy(update={"rows": "auto", "extra": {"x < 0.01": 3}})}
    )
    with Loop(task) as loop:
        loop.train()
        loop.find()
        planned = str(next(iter(loop.quotas().values())))
    with serving(task) as url:
        page = visit(f"{url}#find")
        box = page.locator(".wanted input").first
        expect(page.locator("#other-quotas-table")).to_contain_text("x < 0.01")
        enter(box, "abc")
        expect(page.get_by_role("alert")).to_contain_text("whole number")
        expect(box).to_have_value(planned)
        with held_by_another_program(task.database):
            enter(box, 50)
            expect(page.get_by_role("alert")).to_contain_text("Another program")
            expect(box).to_have_value(planned)
        enter(box, 50)
        expect(page.locator(".saved").first).to_have_text("✓")
        press(page, "Go on to Acquire")
        assert cells(page, "forecast")[0][3:5] == ["help", "50"]
        shares = page.locator("#shares-table tbody tr").first.locator(".heat small").last
        expect(shares).not_to_have_text("0")
        pl.read_parquet(tmp_path / "dear.parquet").filter(shop="north").write_parquet(
            tmp_path / "dear.parquet"
        )
        page.reload()
        expect(shares).to_have_text("0")
        press(page, "Buy and add to training")
        press(page, "Go on to Train")
        press(page, "Train round 1")
        assert cells(page, "gains")[-1][0] == "all rows"
        with once_idle(task.database) as db:
            assert db.table("purchase_quotas")["wanted"][0] == 50


def test_a_database_without_a_task(task, serving, visit, tmp_path):
    path, rows = tmp_path / "audit.duckdb", task.test.data.with_columns(task.test.data["y"].abs())
    with sqlslice.connect(path) as db:
        db.load(rows, error="y")
    with serving(path) as url:
        page = visit(url)
        expect(page.get_by_text("No search yet").first).to_be_visible()
        enter(page.locator("#alpha"), 7)
        expect(page.get_by_role("alert")).to_contain_text("at most 1")
        enter(page.locator("#alpha"), 0.9)
        page.locator("summary").first.click()
        where = page.locator("code").first.inner_text()
        with once_idle(path) as db:
            assert (db.result().where(), db.history()["alpha"][-1]) == (where, 0.9)
            pruning = db.update(insert=rows).pruning
        press(page, "History")
        expect(page.locator("#runs-table tbody tr").first).to_contain_text("update")
        assert [line[1] for line in cells(page, "pruning")] == list(map(count, pruning["enumerated"]))
        in_a_second_tab = visit(url).locator("#alpha")
        expect(in_a_second_tab).to_have_value("0.9")
