"""Inputs that other slice finders get wrong, and the shapes that choose each plan."""

import logging

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import sqlslice
from tests.oracle import assert_matches
from tests.tables import Recipe

PLAIN = {"ranges": False, "distinct": False}


def test_a_pair_of_the_first_and_last_column_wins_on_a_wide_table():
    frame = pl.DataFrame(np.random.default_rng(0).integers(0, 10, (3000, 40)))
    frame = frame.with_columns(error=(pl.first() == 1) & (pl.last() == 1))
    result = sqlslice.find(frame, error="error", min_support=10, **PLAIN)
    assert result.slices["description"][0] == "column_0 = 1 AND column_39 = 1"


@pytest.mark.parametrize("alpha", [0.95, 1])
def test_constant_columns_do_not_pad_the_best_slice(alpha):
    frame = pl.DataFrame({"a": "x", "b": 1, "c": True, "d": ["p", "q"] * 20, "error": [1, 0] * 20})
    result = sqlslice.find(frame, error="error", k=1, alpha=alpha, max_level=None, **PLAIN)
    assert result.slices["description"].to_list() == ["d = 'p'"]


@pytest.mark.parametrize(
    ("errors", "options", "reason"),
    [
        ([0] * 40, {}, "all errors are 0"),
        ([0.3] * 40, {}, "all errors are equal"),
        ([1, 0] * 20, {"alpha": 0.5}, "alpha above 0.5"),
        ([1, 0] * 20, {"min_support": 41}, "Lower min_support"),
        ([1, 1, 0, 0] * 10, {}, "no slice of at least 8 rows scores above 0"),
    ],
)
def test_an_empty_list_says_why(errors, options, reason):
    result = sqlslice.find(pl.DataFrame({"a": ["p", "q"] * 20, "error": errors}), error="error", **options)
    assert result.slices.is_empty()
    assert {"where", "p_value"} <= set(result.slices.columns)
    assert reason in result.notes[-1]


@pytest.mark.parametrize("rows", [600, 20_000])
def test_two_planted_problems_come_back_as_two_slices(rows):
    rng = np.random.default_rng(rows)
    frame = pl.DataFrame({name: rng.integers(0, 4, rows) for name in "abcdef"})
    risk = frame.select(
        0.03 + 0.8 * ((pl.col("a") == 3) & (pl.col("b") == 0) | (pl.col("c") == 3) & (pl.col("d") == 1))
    )
    result = sqlslice.find(
        frame.with_columns(error=rng.random(rows) < risk.to_series().to_numpy()), error="error"
    )
    assert set(result.slices["description"]) == {"a = 3 AND b = 0", "c = 3 AND d = 1"}
    assert result.slices["significant"].all()


@pytest.mark.parametrize("seed", range(5))
def test_row_order_threads_and_chunks_change_nothing(seed):
    frame = (
        Recipe.random(seed, columns=4)
        .rows(40_000)
        .with_columns(x=np.random.default_rng(0).lognormal(0, 3, 40_000))
    )
    options = {"error": "error", "id": "id", "distinct": bool(seed % 2)}
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    first = sqlslice.find(frame, threads=2, **options)
    assert len(first.slices)
    assert first.slices.equals(sqlslice.find(shuffled, threads=1, memory_limit="24MB", **options).slices)


def test_chunks_on_disk_serve_each_level_and_each_later_search():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.integers(0, 12, (90_000, 8))).with_columns(noise=rng.exponential(size=90_000))
    frame = frame.with_columns(error=pl.col("noise") * (1 + (pl.first() == 1))).drop("noise")
    loading = {"error": "error", "categorical": frame.columns[:-1]}
    with sqlslice.connect(memory_limit="48MB") as db:
        db.load(frame, **loading)
        for support in (0.05, 0.0005):
            options = PLAIN | {"min_support": support, "alpha": 0.999}
            assert db.find(**options).slices.equals(sqlslice.find(frame, **loading, **options).slices)


@pytest.mark.parametrize("errors", ["binary", "heavy"])
@pytest.mark.parametrize("distinct", [False, True])
@pytest.mark.parametrize(
    ("kinds", "rows", "statement"),
    [
        (["sparse"] * 9 + ["flag"], 30_000, "bit_count"),
        (["number"] * 3, 15_000, "FROM binned\nGROUP BY cell"),
        (["number"] * 3, 300, "CROSS JOIN cubes"),
    ],
)
def test_each_plan_equals_brute_force(kinds, rows, statement, distinct, errors, caplog):
    recipe = Recipe(np.random.default_rng(0), kinds, errors, nulls=0.02)
    frame, options = (
        recipe.rows(rows),
        {"learn": False, "distinct": distinct, "max_level": 3 if rows < 1000 else 2 + (rows > 20_000)},
    )
    borders = {
        name: [-1.5, -1, -0.5, 0, 0.5, 1, 1.5][: 5 if rows < 1000 else None] for name in recipe.borders
    }
    with caplog.at_level(logging.DEBUG, "sqlslice.sql"):
        result = sqlslice.find(frame, error="error", id="id", borders=borders, **options)
    assert any(statement in sql for sql in caplog.messages)
    assert_matches(result, frame, borders, **options)


@pytest.mark.parametrize("seed", range(10))
def test_the_shortcuts_of_large_searches_equal_brute_force_through_updates(seed, monkeypatch):
    for name in (
        "search.levels._SCREENED_WORK",
        "search.run._REFINED_WORK",
        "search.run.SLICES_PER_PATTERN",
        "search.evaluator.SLICES_PER_PATTERN",
        "backends.plans.SLICES_PER_PATTERN",
        "search.planner._PAIRS_AT_ONCE",
        "search.planner._GROUP_PAIRS_AT_ONCE",
        "backends.blocks._SHARED_WORDS",
        "backends.blocks._SHORTCUT_WORDS",
        "backends.blocks._SHORTCUT_ROWS",
    ):
        monkeypatch.setattr(f"sqlslice.{name}", 0 if "AT_ONCE" not in name else 8)
    recipe = Recipe.random(seed, columns=7, kinds=["text", "text", "flag", "sparse"])
    frame, options = recipe.rows(600), {"alpha": 0.9, "k": 3, "distinct": seed >= 5, "ranges": False}
    with sqlslice.connect() as db:
        db.load(frame, error="error", id="id")
        assert_matches(db.find(**options), frame, **options)
        added = recipe.rows(60).with_columns(pl.col("error") * 3)
        assert_matches(db.update(added, range(50)), pl.concat([frame[50:], added]), **options)


@pytest.mark.parametrize("seed", range(8))
def test_cubes_that_share_passes_equal_brute_force_through_updates(seed, monkeypatch, caplog):
    monkeypatch.setattr("sqlslice.backends.cubes._ROWS_PER_PARENT_CELL", 0.01)
    monkeypatch.setattr("sqlslice.backends.cubes._JOINED_ROW_COST", 1e9)
    monkeypatch.setattr("sqlslice.search.planner._cubes_pay", lambda cache, cells, *_: cells > 0)
    recipe = Recipe.random(seed, columns=6, kinds=["text", "flag", "sparse"])
    frame, options = recipe.rows(600), {"k": 4, "distinct": seed % 2 == 0, "min_z": 1, "learn": False}
    with sqlslice.connect() as db, caplog.at_level(logging.DEBUG, "sqlslice.sql"):
        db.load(frame, error="error", id="id")
        assert_matches(db.find(**options), frame, **options)
        added = recipe.rows(60)
        assert_matches(db.update(added, range(50)), pl.concat([frame[50:], added]), **options)
    assert any("FROM binned\nGROUP BY cell" in sql for sql in caplog.messages)


def test_a_level_enumerates_each_pair_of_the_values_that_are_left():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {name: rng.choice(list("vwxyz")[:size], 2000) for name, size in zip("abc", (2, 3, 5), strict=True)}
    )
    frame = frame.with_columns(error=rng.exponential(size=2000) ** 3)
    pruning = sqlslice.find(frame, error="error", alpha=1, k=500, min_support=100, **PLAIN).pruning
    assert pruning["enumerated"].to_list()[:2] == [2 + 3 + 5, 2 * 3 + 2 * 5 + 3 * 5]
    pairs = [frame.group_by(*pair).len()["len"] for pair in ("ab", "ac", "bc")]
    assert pruning["evaluated"][1] == sum(map(len, pairs))


def test_the_candidate_limit_refuses_a_given_depth_and_shortens_the_default():
    frame = Recipe(np.random.default_rng(0), ["text"] * 12, "binary", 0).rows(2000)
    options = {"error": "error", "id": "id", "max_candidates": 2000, "learn": False}
    with pytest.raises(sqlslice.LimitError, match=r"Level 3 needs .* Set max_level to 2"):
        sqlslice.find(frame, max_level=3, **options)
    shortened = sqlslice.find(frame, **options)
    assert shortened.slices.equals(sqlslice.find(frame, max_level=2, **options).slices)
    assert "ended at level 2" in shortened.notes[1]


def test_a_note_tells_of_a_much_worse_slice_that_alpha_hides():
    rows = np.arange(20_000)
    frame = pl.DataFrame({"rare": rows < 220, "error": (rows < 220) | (rows % 3 == 0)})
    result = sqlslice.find(frame, error="error", alpha=0.95)
    assert any("5.3% of all error" in note and "220 rows" in note for note in result.notes)


@pytest.mark.parametrize("squared", [False, True])
def test_noise_is_not_flagged(squared):
    flagged = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        errors = rng.standard_t(3, 300) ** 2 if squared else rng.random(300) < 0.1
        frame = pl.DataFrame(rng.integers(0, 4, (300, 5))).with_columns(error=errors)
        slices = sqlslice.find(frame, error="error", distinct=False).slices
        flagged += slices["significant"].any()
    assert flagged <= 1


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("k", 0),
        ("k", 1.5),
        ("alpha", 0),
        ("alpha", "high"),
        ("alpha", float("nan")),
        ("min_support", 0),
        ("min_support", 2.5),
        ("max_level", 0),
        ("min_gain", -1),
        ("min_novelty", 2),
        ("ranges", "no"),
        ("bins", 1),
        ("binning", "log"),
        ("threads", 0),
    ],
)
def test_an_option_out_of_range_is_named(option, value):
    with pytest.raises(sqlslice.OptionError, match=f"^{option} is .*expected"):
        sqlslice.find(pl.DataFrame({"a": ["x"], "error": [1]}), error="error", **{option: value})


@pytest.mark.parametrize(("wrong_inside", "wrong_outside"), [(100, 60), (200, 0), (70, 100), (30, 1)])
def test_the_p_value_is_just_above_the_exact_one_for_wrong_classes(wrong_inside, wrong_outside):
    errors = np.concatenate([np.arange(200) < wrong_inside, np.arange(600) < wrong_outside])
    [row] = sqlslice.find(
        pl.DataFrame({"a": np.arange(800) < 200, "error": errors}), error="error"
    ).slices.to_dicts()
    exact = 2 * hypergeom.sf(wrong_inside - 1, 800, errors.sum(), 200)
    assert exact <= row["p_value"] <= 1000 * exact


def test_one_outlier_confirms_nothing_and_hides_no_real_slice():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 10, 20_000)
    errors = rng.normal(size=20_000) ** 2 * np.where(group == 3, 2, 1)
    errors[np.argmax(group == 7)] = 700
    frame = pl.DataFrame({"group": group, "error": errors})
    slices = sqlslice.find(frame, error="error", alpha=1, **PLAIN).slices
    assert slices.select("description", "significant").rows() == [("group = 3", True), ("group = 7", False)]


def test_an_unknown_option_gets_a_suggestion():
    with pytest.raises(sqlslice.OptionError, match="Did you mean 'min_support'"):
        sqlslice.find(pl.DataFrame(), error="error", min_suport=3)
