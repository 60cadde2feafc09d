"""The report and the notebook view, as files and in a browser."""

import shutil

import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.report import write_report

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
    for figure in ("size", "trend", "pruning"):
        page.wait_for_selector(f"#{figure} .point", state="attached")
    page.locator("#size .point").first.hover(force=True)
    description = db.result().slices["description"][0].replace("\x1b", "\\x1b")
    for place in ("#slices", "#changes", "#predicates", "#size .hovertext"):
        assert description in page.locator(place).text_content()
    assert (complaints, requests, page.locator("img").count()) == ([], [address], 0)


def test_the_page_holds_no_rows(db, tmp_path):
    page = write_report(db, tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>550</b>rows" in page
    assert "private-" not in page
    assert NAME not in page


def test_an_earlier_run_and_an_empty_one(db, tmp_path):
    db.update(delete=db.table("data")["id"])
    assert "No slices were found" in write_report(db, tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<b>600</b>rows" in write_report(db, tmp_path / "r.html", run_id=1).read_text(encoding="utf-8")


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
