import shutil
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
import polars as pl
import pytest

from sqlslice.dashboard import Dashboard
from sqlslice.loop import Task
from sqlslice.tailoring import Source

MARKUP = "<img src=x onerror=alert(1)>"


def _rows(count, seed, rare):
    generator = np.random.default_rng(seed)
    shop = generator.choice(["north", MARKUP, "west"], count, p=[1 - 2 * rare, rare, rare])
    x = generator.random(count)
    y = x + 6 * (shop == MARKUP) + generator.normal(0, 0.1, count)
    return pl.DataFrame({"shop": shop, "x": x, "y": y})


@pytest.fixture
def task(tmp_path):
    _rows(2000, 5, 0.4).write_parquet(tmp_path / "dear.parquet")
    return Task(
        target="y",
        train=_rows(400, 1, 0),
        validation=_rows(600, 2, 0.1),
        test=_rows(600, 3, 0.1),
        sources=[
            Source(_rows(2000, 4, 0.1), "<b>cheap</b>", 0.1),
            Source(tmp_path / "dear.parquet", "dear", 0.5),
        ],
        quotas={"rows": 30},
        budget=500,
        search={"k": 2, "max_level": 1},
        xgboost={"n_estimators": 8},
        database=tmp_path / "loop.duckdb",
    )


@pytest.fixture
def serving():
    @contextmanager
    def serve(source, port=0, **options):
        with Dashboard(source, port=port, **options) as dashboard:
            thread = threading.Thread(target=dashboard.serve)
            thread.start()
            try:
                yield dashboard.url
            finally:
                dashboard.stop()
                thread.join()

    return serve


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=15_000)
    with api.sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens tabs, and fails if one runs a script from the data, has an error, or asks another server."""
    faults = []

    def open_tab(url):
        page = tabs.enter_context(browser.new_page(viewport={"width": 1366, "height": 768}))
        page.on("dialog", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on(
            "response",
            lambda answer: answer.status >= 400 and answer.status != 401 and faults.append(answer.url),
        )
        page.on("request", lambda ask: ask.url.startswith("http://127.0.0.1:") or faults.append(ask.url))
        page.goto(url)
        return page

    with ExitStack() as tabs:
        yield open_tab
    assert not faults
