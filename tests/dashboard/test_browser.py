import re
import subprocess
import sys
from contextlib import contextmanager
from time import sleep
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.display.text import count, number, times
from sqlslice.loop import Loop
from sqlslice.loop.wording import distinguishing, money

expect = pytest.importorskip("playwright.sync_api").expect
TOKEN = "a-token-for-this-test"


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
            sleep(0.1)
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


@contextmanager
def deaf(page):
    """The page's polls bring no news, so that a click comes before it has heard of a change."""

    def answer(route):
        return (
            route.fulfill(status=204)
            if '"poll.n_intervals"' in route.request.post_data
            else route.continue_()
        )

    page.get_by_text("Buy and add to training").wait_for()
    page.route(re.compile("_dash-update-component"), answer)
    page.wait_for_event("response", lambda response: response.status == 204)
    yield
    page.unroute_all(behavior="wait")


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


def test_twice_round_the_four_steps_with_a_restart_under_the_page(task, serving, visit):
    with serving(task, token=TOKEN) as url:
        page, port = visit(url), urlsplit(url).port
        press(page, "Train the first model")
        first = go_round(page, 1, 41)
    expect(page.get_by_text("The server does not answer")).to_be_visible()
    with serving(task, port):
        expect(page.get_by_text("another access token")).to_be_visible()
    with serving(task, port, token=TOKEN):
        expect(page.locator("body")).not_to_have_attribute("data-lost", re.compile("."))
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


def test_two_tabs_and_failures(task, serving, visit, tmp_path):
    with Loop(task) as loop:
        loop.train()
        loop.find()
    (tmp_path / "dear.parquet").rename(tmp_path / "away")
    with serving(task, wait=0) as url:
        page = visit(f"{url}#acquire")
        expect(page.get_by_role("alert")).to_contain_text("The source 'dear' cannot be used")
        (tmp_path / "away").rename(tmp_path / "dear.parquet")
        page.reload()
        assert cells(page, "shares")[0][1] == "30"
        expect(page.get_by_role("alert")).to_have_count(0)
        with held_by_another_program(task.database):
            press(page, "Buy and add to training")
            expect(page.get_by_role("alert")).to_contain_text("loop.duckdb is locked")
            press(page, "Close")
            expect(page.get_by_role("alert")).to_have_count(0)

        other, box = visit(f"{url}#find"), ".wanted input >> nth=0"
        page.get_by_role("link", name="Find").click()
        expect(page.locator(box)).to_have_value("30")
        enter(other.locator(box), 90)
        expect(page.locator(box)).to_have_value("90")
        press(page, "Go on to Acquire")
        expect(page.locator("#shares-table td").nth(1)).to_have_text("90")
        with deaf(page):
            enter(other.locator(box), 70)
            expect(other.locator(".wanted").first).to_contain_text("✓")
            press(other, "Go on to Acquire")
            expect(other.locator("#shares-table td").nth(1)).to_have_text("70")
            press(page, "Buy and add to training")
        expect(page.get_by_role("alert")).to_contain_text("nothing was bought")
        with deaf(page):
            press(other, "Buy and add to training")
            other.get_by_text("Go on to Train").wait_for()
            press(page, "Buy and add to training")
        expect(page.get_by_role("alert")).to_contain_text("already bought")
        expect(other.get_by_role("alert")).to_have_count(0)
    with Loop(task) as loop:
        assert loop.db.table("purchase_quotas")["wanted"].to_list() == [70]


def test_a_late_poll_leaves_what_was_entered(task, serving, visit):
    with Loop(task) as loop:
        loop.train()
    with serving(task) as url:
        page, held = visit(f"{url}#find"), []
        page.get_by_text("No search yet").wait_for()

        def is_poll(request):
            return '"poll.n_intervals"' in (request.post_data or "")

        def hold_one_poll(route):
            return held.append(route) if is_poll(route.request) and not held else route.continue_()

        page.route(re.compile("_dash-update-component"), hold_one_poll)
        while not held:
            page.wait_for_timeout(50)
        press(page, "Find slices")
        enter(page.locator(".wanted input").first, 45)
        expect(page.locator(".saved").first).to_have_text("✓")
        page.locator("#k").fill("7")
        held[0].continue_()
        for _ in range(2):  # the next poll starts when the answer to the late one is on the page
            page.wait_for_event("response", lambda response: is_poll(response.request))
        assert page.locator(".saved").first.inner_text() == "✓"
        assert page.locator(".wanted input").first.input_value() == "45"
        assert page.locator("#k").input_value() == "7"
        page.unroute_all(behavior="wait")


def test_what_is_shown_is_what_is_bought(task, serving, visit, tmp_path):
    task = task.model_copy(
        update={"quotas": task.quotas.model_copy(update={"rows": "auto", "extra": {"x < 0.01": 3}})}
    )
    with Loop(task) as loop:
        loop.train()
        loop.find()
        planned = str(next(iter(loop.quotas().values())))
    with serving(task, wait=0) as url:
        page = visit(f"{url}#find")
        box = page.locator(".wanted input").first
        expect(page.locator("#other-quotas-table")).to_contain_text("x < 0.01")
        enter(box, "abc")
        expect(page.get_by_role("alert")).to_contain_text("whole number")
        expect(box).to_have_value(planned)
        with held_by_another_program(task.database):
            enter(box, 50)
            expect(page.get_by_role("alert")).to_contain_text("another program")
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


def test_exploring_a_file(serving, visit, tmp_path):
    rng, size = np.random.default_rng(0), 4000
    rows = pl.DataFrame({"shop": rng.choice(list("abc"), size), "open": rng.random(size) < 0.5})
    rows = rows.with_columns(age=rng.integers(18, 80, size), p=rng.normal(50, 5, size))
    rows = rows.with_columns(y=rows["p"] + rng.normal(0, 1, size) - np.where(rows["shop"] == "b", 3, 0))
    rows.write_parquet(path := tmp_path / "rows.parquet")
    own = rows.filter(shop="b").with_columns(error=pl.col("p") - pl.col("y"))

    def choose(name, column):
        page.locator(f"#{name}").click()
        page.get_by_role("option", name=column, exact=True).click()

    with serving(path, database=tmp_path / "kept.duckdb", label="y", prediction="p") as url:
        page = visit(url)
        expect(page.locator(".answers")).to_contain_text("predictions too high")
        page.locator("#slices a").first.click()
        assert cells(page, "worst")[0][0] == number(own["error"].max())
        choose("by", "open")
        expect(page.locator("#breakdown-table")).to_contain_text("true")
        assert {line[0]: line[1:3] for line in cells(page, "breakdown")} == {
            str(is_open).lower(): [count(len(part)), number(part["error"].mean())]
            for (is_open,), part in own.group_by("open")
        }
        enter(page.locator(".boxes input").last, "aeg > 40")
        expect(page.get_by_role("alert")).to_contain_text("The condition is 'aeg > 40'")
        enter(page.locator(".boxes input").last, "age < 30 OR age > 70")
        own = own.filter(~pl.col("age").is_between(30, 70))
        expect(page.locator("#figures")).to_contain_text(f"{len(own)} rows")
        press(page, "Search within")
        expect(page.locator("#within .notes")).to_be_visible()
        choose("across", "shop")
        page.locator("#heat-map tr", has_text="true").locator("a").click()
        expect(page.locator("#figures")).to_contain_text(f"{own['open'].sum()} rows")
        page.get_by_placeholder("A name").fill("Open")
        press(page, "Keep this slice")
        expect(page.get_by_text("Kept as Open")).to_be_visible()
    with sqlslice.connect(tmp_path / "kept.duckdb") as db:
        assert db.measure(where=db.table("kept_slices")["where"])["size"].to_list() == [own["open"].sum()]
        assert db.history().is_empty()


def test_waiting_for_the_file_can_be_cancelled(task, serving, visit):
    with serving(task) as url:
        page = visit(url)
        page.get_by_role("button", name="Train the first model").wait_for()
        with held_by_another_program(task.database):
            press(page, "Train the first model")
            expect(page.get_by_role("status")).to_contain_text("waiting for another program")
            press(page, "Cancel")
            expect(page.get_by_role("alert")).to_contain_text("Training was cancelled")


def test_a_database_without_a_task(task, serving, visit, tmp_path):
    path, rows = tmp_path / "audit.duckdb", task.test.data.with_columns(task.test.data["y"].abs())
    with sqlslice.connect(path) as db:
        db.load(rows, error="y")
    with serving(path) as url:
        page = visit(url)
        expect(page.get_by_text("No search yet").first).to_be_visible()
        for name, typed, message in (("alpha", "abc", "Alpha is 'abc'"), ("k", "9" * 20, "k is '999")):
            enter(page.locator(f"#{name}"), typed)
            expect(page.get_by_role("alert")).to_contain_text(message)
            page.locator(f"#{name}").fill("")
        for name, typed in (("alpha", "0,9"), ("min_support", "5%"), ("max_level", "unlimited")):
            page.locator(f"#{name}").fill(typed)
        written = path.stat().st_mtime_ns
        press(page, "Find slices")
        page.locator("#slices a").first.click()
        printed, figures = page.locator("#slice code").inner_text(), page.locator("#figures").inner_text()
        page.go_back()
        with once_idle(path) as db:
            assert (path.stat().st_mtime_ns, len(db.history())) == (written, 0)
            assert figures.startswith(f"{len(db.sql(printed))} rows")
        press(page, "Save this search")
        expect(page.get_by_text("Save this search")).to_have_count(0)
        with once_idle(path) as db:
            assert db.history()["alpha", "min_support", "max_level"].rows() == [(0.9, 30, None)]
            db.update(insert=rows)
            pruning = db.find(alpha=0.95).pruning
        expect(page.locator("#alpha")).to_have_value("0.95")
        press(page, "History")
        expect(page.locator("#runs-table")).to_contain_text("update")
        assert [line[1] for line in cells(page, "pruning")] == list(map(count, pruning["enumerated"]))
