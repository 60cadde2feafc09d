"""The report and the notebook view, as files and in a browser."""

import html
import shutil

import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.cli import main
from sqlslice.report import write_report
from sqlslice.report.figures import ALERT

NAME, VALUE = '</script><img src=x onerror="alert(1)">', "<b>%{x}</b> & \x1b{{ 7 * 7 }}"


@pytest.fixture
def db(tmp_path):
    rng = np.random.default_rng(0)
    kind = rng.choice([VALUE, "plain", "other"], 600)
    rows = pl.DataFrame(
        {"id": [f"private-{n}" for n in range(600)], NAME: kind, "error": rng.random(600) + (kind == VALUE)}
    )
    with sqlslice.connect(tmp_path / "audit.html") as database:
        database.load(rows, error="error", id="id")
        database.find()
        database.update(delete=rows["id"][:50])
        yield database


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def test_the_page_draws_offline_and_keeps_text_as_text(db, browser, tmp_path):
    page, complaints, requests = browser.new_page(offline=True), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    address = write_report(db, tmp_path / "report.html").as_uri()
    page.goto(address)
    page.get_by_text("Method and notes").click()
    for figure in ("along-0-0", "size", "trend", "pruning"):
        page.wait_for_selector(f"#{figure} .point", state="attached")
    page.locator("#size .point").first.hover(force=True)
    description = db.result().slices["description"][0].replace("\x1b", "\\x1b")
    for place in ("#summary", "#slices", "#changes", "#size .hovertext"):
        assert description in page.locator(place).text_content()
    assert (complaints, requests, page.locator("img").count()) == ([], [address], 0)


def test_odd_names_read_rightly_on_a_phone_and_their_sql_runs(browser, tmp_path):
    rng = np.random.default_rng(0)
    name, value, size = "two\nlines\u202e", "a  b AND \r\u00a0'c'\u200f" + "w" * 145, 4000
    rows = pl.DataFrame({name: rng.choice([value, "plain"], size), "גיל": rng.integers(0, 100, size)})
    inside = (rows[name] == value) & (rows["גיל"] >= 73)
    rows = rows.with_columns(right=rng.random(size) > np.where(inside, 0.9, 0.05))
    with sqlslice.connect() as db:
        db.load(rows, correct="right")
        db.find()
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(write_report(db, tmp_path / "report.html").as_uri())
        page.get_by_text("and the SQL").first.click()
        assert len(db.sql(page.locator("code").first.inner_text())) == inside.sum()
    wrong = [f"{1 - own['right'].mean():.0%}" for own in (rows.filter(inside), rows)]
    assert f"{wrong[0]} wrong, against {wrong[1]} overall" in page.locator("#summary").inner_text()
    assert "1 minus 'right'" in page.locator("header").inner_text()
    long, hebrew = page.locator(".sentence").first.locator(".predicate").all()
    assert "a  b AND " in long.inner_text()
    assert hebrew.inner_text() == "גיל >= 73"
    assert hebrew.locator("bdi").bounding_box()["x"] < hebrew.bounding_box()["x"] + 10
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    bars, ticks = page.evaluate(
        "(f => [f.data[0], f.layout.xaxis.ticktext])(document.getElementById('along-0-1'))"
    )
    red = [colour == ALERT for colour in bars["marker"]["color"]]
    assert ticks[red.index(True)].startswith("73")
    assert [error > 0.5 for error in bars["y"]] == red


def test_an_audit_and_a_database_lead_with_the_fault(tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"shop": rng.choice(list("abcde"), 3000), "old": rng.normal(50, 5, 3000)})
    rows = rows.with_columns(
        y=rows["old"] + rng.normal(0, 1, 3000), new=rows["old"] + np.where(rows["shop"] == "c", 4, 0)
    )
    rows.write_parquet(data := tmp_path / "rows.parquet")
    columns, page = ["--label", "y", "--prediction", "new", "--baseline", "old"], tmp_path / "r.html"
    stored = str(tmp_path / "a.duckdb")
    assert main(["find", str(data), *columns, "--db", stored]) == 0
    sentence = sqlslice.audit(data, label="y", prediction="new", baseline="old").findings["sentence"][0]
    for command in (["audit", str(data), *columns], ["audit", stored], ["report", stored]):
        assert main([*command, "-o", str(page)]) == 0
        summary = page.read_text(encoding="utf-8").partition('id="summary"')[2].partition("</section>")[0]
        assert sentence.startswith("shop = 'c'") and sentence in html.unescape(summary)
        page.unlink()


def test_a_fault_is_weighed_among_all_rows_when_only_positives_are_searched(tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"shop": list("abcd") * 750, "p": rng.random(3000)})
    rows = rows.with_columns(
        y=rng.random(3000) < np.where(rows["shop"] == "c", 0.2, 1) * rows["p"].to_numpy()
    )
    with sqlslice.connect() as db:
        db.load(rows, label="y", prediction="p", loss="false-negative")
        db.find()
        page = write_report(db, tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"On the {rows['y'].sum():,} rows that can have this error" in page
    assert "These are 25% of the rows" in page


def test_the_page_holds_no_rows(db, tmp_path):
    page = write_report(db, tmp_path / "report.html").read_text(encoding="utf-8")
    assert "On 550 rows" in page
    assert "private-" not in page
    assert NAME not in page


def test_replaced_data_is_called_so(db, tmp_path):
    db.load(db.table("data").rename({NAME: "kind"}), error="error", replace=True)
    db.find()
    page = write_report(db, tmp_path / "r.html").read_text(encoding="utf-8")
    assert "The data was replaced" in page
    assert "rows inserted" not in page
    assert "no longer stored" in write_report(db, tmp_path / "r.html", run_id=1).read_text(encoding="utf-8")


def test_an_earlier_run_and_an_empty_one(db, tmp_path):
    db.update(delete=db.table("data")["id"])
    assert "No group of rows stands out" in write_report(db, tmp_path / "r.html").read_text(encoding="utf-8")
    assert "On 600 rows" in write_report(db, tmp_path / "r.html", run_id=1).read_text(encoding="utf-8")


def test_neither_the_database_nor_other_data_is_overwritten(db, tmp_path):
    (tmp_path / "soft.html").symlink_to(tmp_path / "audit.html")
    (tmp_path / "hard.html").hardlink_to(tmp_path / "audit.html")
    (tmp_path / "rows.csv").write_text("a\n1\n")
    for name in ("audit.html", "soft.html", "hard.html", "audit.html.wal", "rows.csv"):
        with pytest.raises(sqlslice.OptionError, match=r"database itself|not an HTML file"):
            write_report(db, tmp_path / name)
    assert (tmp_path / "rows.csv").read_text() == "a\n1\n"


def test_a_result_shows_itself(db):
    result = db.result()
    html, text = result._repr_html_(), repr(result)
    assert "&lt;/script&gt;&lt;img" in html
    assert "<script" not in html
    assert text.startswith("1 slice holds")
    assert f"  1. {NAME} = " in text
    assert "\x1b" not in html + text
    assert "empty because" in db.find(alpha=0.5)._repr_html_()
