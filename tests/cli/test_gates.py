import numpy as np
import polars as pl
import pytest


@pytest.fixture
def models(run, rows):
    """`new` is too high in Lima, and `old` is right."""
    truth = pl.Series(np.random.default_rng(1).normal(50, 10, len(rows)))
    frame = rows.select(
        "city", "age", y=truth, old=truth + pl.Series(np.random.default_rng(2).normal(size=1200))
    )
    frame.with_columns(new=pl.col("old") + 5 * (pl.col("city") == "Lima")).write_parquet("models.parquet")
    return "models.parquet --label y"


def test_audit_stops_a_release_that_is_worse_anywhere(run, models):
    worse = run(f"audit {models} --prediction new --baseline old --fail-on worse-than-baseline")
    assert worse.status == 1 and "city = 'Lima'" in worse.out and "Failed" in worse.err
    assert run(f"audit {models} --prediction old --baseline new --fail-on fault").status == 0
    assert run(f"audit {models} --prediction new --baseline old").status == 0
    for kinds in ("worse-than-baseline", "overprediction"):
        refused = run(f"audit {models} --prediction new --fail-on {kinds}")
        assert (refused.status, refused.out) == (2, "") and "--fail-on" in refused.err


def test_audit_and_measure_take_a_database(run, models):
    run(f"find {models} --prediction new --db m.duckdb")
    [fault] = [each for each in run("audit m.duckdb --format json").json["findings"] if each["fault"]]
    assert (fault["kind"], fault["description"]) == ("over-prediction", "city = 'Lima'")
    groups = run("measure m.duckdb --by city --format json").json
    assert [round(each["bias"]) for each in groups] == [5, 0, 0]
    assert "WAPE" in run("measure m.duckdb --where", ["age >= 65"]).out
    assert len(run("history m.duckdb --format json").json) == 1


@pytest.mark.parametrize(
    ("loss", "overall", "new"),
    [
        (pl.col("loss"), False, []),
        (pl.col("loss") + 3, True, []),
        (
            pl.col("loss") + 3 * ((pl.col("city") == "Lima") & (pl.col("zone") == 2)),
            False,
            ["city = 'Lima' AND zone = 2"],
        ),
    ],
)
def test_check_fails_on_a_higher_mean_and_on_a_new_slice(run, rows, stored, loss, overall, new):
    rows.with_columns(loss=loss).write_parquet("next.parquet")
    ending = run("check a.duckdb next.parquet --max-lift 6 --format json")
    assert ending.status == (overall or bool(new)) and all(each["passed"] for each in ending.json["slices"])
    assert (ending.json["overall_lift"] > 6) == overall
    assert [each["description"] for each in ending.json["new_slices"]] == new


def test_a_gate_that_passes_says_so(run, models):
    ending = run(f"audit {models} --prediction old --baseline new --fail-on fault")
    assert ending.err.endswith("Passed: nothing confirmed meets --fail-on fault.\n")
