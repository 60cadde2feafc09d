import numpy as np
import polars as pl
import pytest

import sqlslice
from benchmarks.audit_simulations import CASES, trial
from tests.oracle import selected

ROWS = 12_000
BUG = (pl.col("job") == "manual") & (pl.col("loan") == "yes")


@pytest.fixture(scope="module")
def features():
    rng = np.random.default_rng(0)
    columns = {
        "job": rng.choice(["manual", "office", "retired", "student"], ROWS),
        "loan": rng.choice(["yes", "no"], ROWS),
        "calls": rng.integers(0, 12, ROWS),
        "size": rng.uniform(0, 1, ROWS).round(2),
    }
    return pl.DataFrame(columns)


@pytest.fixture(scope="module")
def customers(features):
    """`old` is the true probability, which is 40% for students. `new` is four times too high in BUG."""
    old = pl.when(pl.col("job") == "student").then(0.4).otherwise(0.02 + 0.18 * pl.col("size"))
    draws = pl.Series(np.random.default_rng(1).random(ROWS))
    return features.with_columns(y=draws < old, old=old, new=pl.when(BUG).then(4 * old).otherwise(old))


def test_a_bug_is_one_fault_and_uncertain_rows_are_hard(customers):
    audit = sqlslice.audit(customers, label="y", prediction="new", baseline="old")
    [fault], rows = audit.findings.filter("fault").to_dicts(), customers.filter(BUG)
    assert (fault["rank"], fault["kind"]) == (1, "worse-than-baseline") and "over-prediction" in fault["also"]
    assert customers.filter(selected(customers, fault["where"])).equals(rows)
    new, old = (
        -np.log(np.abs(1 - rows["y"].to_numpy() - rows[name].to_numpy())).mean() for name in ("new", "old")
    )
    figures = [fault[name] for name in ("loss_mean", "baseline_loss_mean", "error_mean", "prediction_mean")]
    assert figures == pytest.approx([new, old, new - old, rows["new"].mean()])
    assert (
        f"({len(rows):,} rows): log loss {new:.3f}, against {old:.3f} for the baseline" in fault["sentence"]
    )
    [hard] = audit.findings.filter(description="job = 'student'").to_dicts()
    assert not hard["fault"] and "40% predicted, " in hard["sentence"]
    assert fault["sentence"] in repr(audit) and "Hard rows" in audit._repr_html_()
    assert audit.failing("over-prediction")["rank"].to_list() == [1]
    assert audit.failing("under-prediction").is_empty()


def test_a_model_that_is_off_everywhere_has_one_fault(customers):
    frame = customers.drop("new").with_columns(pl.col("old") / (2 - pl.col("old")))  # half the odds
    faults = sqlslice.audit(frame, label="y", prediction="old").findings.filter("fault")
    assert faults.select("kind", "where", "size").rows() == [("under-prediction", "true", ROWS)]
    assert faults["error_mean"][0] == pytest.approx(frame["y"].mean() - frame["old"].mean())


@pytest.mark.parametrize("name", CASES)
def test_simulated_faults_come_back_whole_and_no_others(features, name):
    size = features["size"].to_numpy()
    truth = 0.05 + 0.3 * size**2 if CASES[name].table == "bank" else 500 + 6000 * size**2
    assert trial(CASES[name], features, truth, seed=1, show=True)


@pytest.mark.parametrize("classes", [("yes", "no"), ("cat", "dog")])
def test_inverted_probabilities_are_worse_than_the_baseline(customers, classes):
    label = np.where(customers["y"], *classes)
    frame = customers.with_columns(y=label, new=1 - pl.col("old"))[:3000]
    audit = sqlslice.audit(frame, label="y", prediction="new", baseline="old")
    assert audit.task.positive == classes[0]
    assert audit.failing("worse-than-baseline")["size"][0] > 2000


def test_the_main_confusion_is_named(features):
    rng = np.random.default_rng(2)
    label = rng.choice(["cat", "dog", "fox"], ROWS)
    guess = np.where(rng.random(ROWS) < 0.05, rng.choice(["cat", "dog", "fox"], ROWS), label)
    guess[(label == "fox") & (features["job"] == "retired").to_numpy() & (rng.random(ROWS) < 0.7)] = "dog"
    audit = sqlslice.audit(features.with_columns(y=label, p=guess), label="y", prediction="p")
    assert list(audit.results) == ["high-loss"] and not audit.findings["fault"].any()
    assert "% wrong" in (sentence := audit.findings["sentence"][0]) and "'fox' is taken for 'dog'" in sentence


def test_a_database_is_audited_read_only_after_updates(customers, tmp_path):
    frame = customers.with_row_index("id")
    with sqlslice.connect(tmp_path / "a.duckdb") as db:
        db.load(frame[:-50], label="y", prediction="new", id="id", loss="false-negative")
        db.update(insert=frame[-50:])
    with sqlslice.connect(tmp_path / "a.duckdb", read_only=True, memory_limit="64MB") as db:
        stored = db.audit(baseline="old")
        assert len(db.history()) == 1
    direct = sqlslice.audit(frame, label="y", prediction="new", id="id", baseline="old")
    assert stored.findings["sentence"].to_list() == direct.findings["sentence"].to_list()


def test_labels_that_are_all_0_have_no_relative_error(features):
    audit = sqlslice.audit(features[:500], label="0 * calls", prediction="5 + size")
    assert audit.findings.select("kind", "where").row(0) == ("over-prediction", "true")
    assert audit.results["relative-error"].slices.is_empty()


def test_errors_alone_and_no_errors_at_all(features):
    frame = features.with_columns(own=0.1 + BUG, other=pl.lit(0.1), none=pl.lit(0.0))
    options = {"features": features.columns}
    found = sqlslice.audit(frame, error="own", baseline="other", **options).findings
    assert found.select("kind", "size").rows() == [("worse-than-baseline", len(frame.filter(BUG)))]
    assert sqlslice.audit(frame, error="none", **options).findings.is_empty()


def test_questions_that_do_not_fit_are_refused(customers):
    with pytest.raises(sqlslice.OptionError, match="by itself"):
        sqlslice.audit(customers, label="y", prediction="new", loss="over-prediction")
    audit = sqlslice.audit(customers[:300], label="y", prediction="new")
    with pytest.raises(sqlslice.OptionError, match=r"could never fail\. Give baseline"):
        audit.failing("worse-than-baseline")
