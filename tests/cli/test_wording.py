"""Every command names what it measures, in the words of the report."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sqlslice
import sqlslice.demo

COLUMNS = "days.parquet --label y --prediction p"


@pytest.fixture
def days(run):
    """Of 2,800 rows, the 700 in Oslo in the second week are wrong."""
    row = np.arange(2800)
    city, day, is_positive = np.where(row % 2, "Oslo", "Lima"), row // 200, row % 3 == 0
    frame = pl.DataFrame(
        {
            "city": city,
            "day": [date(2024, 5, 1) + timedelta(int(each)) for each in day],
            "y": np.where(is_positive, "yes", "no"),
            "p": np.where(is_positive ^ ((city == "Oslo") & (day >= 7)), 0.9, 0.1),
        }
    )
    frame.write_parquet("days.parquet")
    return frame


def test_shares_are_in_percent_in_every_table(run, days):
    run(f"find {COLUMNS} --loss zero-one --time day --db d.duckdb")
    run("find d.duckdb")
    assert "(2,800 rows, 25% wrong)" in run("check d.duckdb days.parquet").out
    for command in ("history", "diff", "trend", "trend --by run", "measure"):
        shown = run(f"{command} d.duckdb").out
        assert "share wrong" in shown.lower() and ("25%" in shown or "100%" in shown), command
    changes = run("changes d.duckdb --fail-on rate")
    assert "1,400 rows, 50% wrong" in changes.out and "0% → 100%" in changes.out
    assert "The effects are" in changes.out
    assert changes.status == 1 and "Failed: --fail-on rate is met by city = 'Oslo'." in changes.err


def test_runs_of_an_earlier_load_are_not_named_after_the_new_loss(run, days):
    run(f"find {COLUMNS} --db d.duckdb")
    run(f"find {COLUMNS} --loss zero-one --db d.duckdb --replace")
    assert "Error = mean error." in run("history d.duckdb").out


def test_measure_says_what_is_positive_and_keeps_the_rates_in_a_narrow_terminal(run, days, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    ending = run(f"measure {COLUMNS} --by city --threshold 0.3")
    header, _, lima, oslo, *legend = ending.out.splitlines()
    assert {"Recall", "FPR", "Selected"} <= set(header.split()) and "Lima" in lima and "Oslo" in oslo
    assert "from 0.3 upward" in " ".join(legend) and "'yes'" in ending.err


def test_an_audit_opens_with_the_plainest_figure_and_is_not_called_approximate(days):
    audit = sqlslice.audit(days, label="y", prediction="p")
    assert "Overall: 25% wrong; log loss" in repr(audit)
    assert not any("approximate" in repr(result) for result in audit.results.values())
    assert "predicted less actual: " in repr(audit.results["over-prediction"])


def test_the_demo_writes_its_rows_but_over_no_file(run):
    assert "sqlslice audit release.parquet --label arr_delay" in run("demo --write-data release.parquet").err
    assert pl.read_parquet("release.parquet").equals(sqlslice.demo.release())
    Path("mine.parquet").write_text("mine")
    assert run("demo --write-data mine.parquet").status == 2
    assert Path("mine.parquet").read_text() == "mine"
