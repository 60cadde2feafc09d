"""Under the defaults, a planted problem comes back alone and in the words it was planted in."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import sqlslice
from tests.oracle import assert_matches, selected

TOWNS = [f"t{number:02}" for number in range(40)]


def trips(count=40_000, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "age": rng.integers(18, 90, count),
            "delay": rng.exponential(40, count).round(),
            "town": rng.choice(TOWNS, count),
            "line": rng.choice(list("abcde"), count),
            "store": rng.integers(1, 101, count),
            "departs": np.datetime64("2024-01-01", "us")
            + rng.integers(0, 120 * 24, count).astype("timedelta64[h]"),
            "rating": pl.Series(rng.random(count)).set(pl.Series(rng.random(count) < 0.03), None),
        }
    )


def failing(frame, where, rate=0.6, seed=1):
    risk = np.where(selected(frame, where), rate, 0.05)
    return frame.with_columns(error=(np.random.default_rng(seed).random(len(frame)) < risk) * 1.0)


def descriptions(result):
    return result.slices["description"].to_list()


@pytest.mark.parametrize(
    ("where", "description"),
    [
        ("age >= 75", "age >= 75"),
        ("delay >= 150", "delay >= 150"),
        ("age BETWEEN 31 AND 33", "age in 31..33"),
        ("town IN ('t03', 't17', 't28')", "town in (t03, t17, t28)"),
        ("store IN (7, 42, 88)", "store in (7, 42, 88)"),
        ("line <> 'b' AND age < 25", "age < 25 AND line <> 'b'"),
        ("rating IS NULL", "rating is missing"),
        ("departs::DATE IN ('2024-02-16', '2024-02-17')", "2024-02-16 <= departs < 2024-02-18"),
        ("line = 'c' AND isodow(departs) > 5", "line = 'c' AND weekday(departs) in (Sat, Sun)"),
        ("age < 25 AND isodow(departs) NOT IN (1, 4)", "age < 25 AND weekday(departs) not in (Mon, Thu)"),
        ("age < 25 AND hour(departs) NOT IN (0, 7)", "age < 25 AND hour(departs) not in (0, 7)"),
        ("hour(departs) <= 2", "hour(departs) in 0..2"),
        ("town = 't05' AND line = 'a'", "town = 't05' AND line = 'a'"),
    ],
)
def test_a_planted_problem_is_the_whole_list(where, description):
    frame = failing(trips(), where)
    result = sqlslice.find(frame, error="error")
    assert descriptions(result) == [description]
    assert np.array_equal(selected(frame, result.where(1)), selected(frame, where))
    assert result.slices["significant"].all()


def test_overlapping_problems_come_back_apart_and_exact_over_the_predicates():
    problems = ["age >= 80", "town IN ('t01', 't02')", "line = 'a' AND delay >= 80"]
    frame = failing(trips(), " OR ".join(problems))
    result = sqlslice.find(frame, error="error")
    assert set(descriptions(result)) == {"age >= 80", "town in (t01, t02)", "delay >= 80 AND line = 'a'"}
    assert_matches(result, frame)


def test_an_interaction_that_no_column_shows_is_found():
    frame = pl.DataFrame(np.random.default_rng(0).random((20_000, 6)), list("abcdef"))
    result = sqlslice.find(failing(frame, "(b < 0.5) <> (e < 0.5)"), error="error")
    assert set(descriptions(result)) == {"b < 0.5 AND e >= 0.5", "b >= 0.5 AND e < 0.5"}


def test_an_interaction_of_three_among_fifty_columns_is_found():
    frame = pl.DataFrame(np.random.default_rng(0).random((8000, 50)) < 0.5)
    result = sqlslice.find(failing(frame, "(column_2 <> column_21) <> column_47"), error="error")
    assert result.slices["level"].to_list() == [3] * 4
    assert set(result.contributions["feature"]) == {"column_2", "column_21", "column_47"}
    assert (result.exact, result.exact_level) == (True, 3)


def test_an_interaction_of_single_categories_is_found():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.choice(list("abcdef"), 20_000) for name in ("source", "other", "target")})
    result = sqlslice.find(failing(frame, "source = target"), error="error")
    assert set(descriptions(result)) == {f"source = '{own}' AND target = '{own}'" for own in "abcdef"}


def test_a_weak_interaction_is_found_beside_strong_slopes():
    rng = np.random.default_rng(0)
    factor = rng.normal(size=60_000)
    frame = pl.DataFrame(factor[:, None] + rng.normal(size=(60_000, 8)))
    frame = frame.with_columns(job=rng.choice(list("abcde"), 60_000), loan=rng.random(60_000) < 0.2)
    bug, near = selected(frame, "job = 'c' AND loan"), selected(frame, "(job = 'c') <> loan")
    mean = np.where(bug, 2.6, (1 + 4 * np.maximum(factor - 0.8, 0)) * np.where(near, 0.75, 1))
    result = sqlslice.find(frame.with_columns(error=rng.exponential(mean)), error="error")
    assert any("job = 'c' AND loan = true" in own for own in descriptions(result))


def test_a_given_depth_is_searched_in_full_or_refused():
    frame = pl.DataFrame(np.random.default_rng(0).random((2000, 80)) < 0.5)
    frame = failing(frame, "(column_2 <> column_41) <> column_77")
    result = sqlslice.find(frame, error="error", max_level=3)
    assert (len(result.slices), result.exact, result.exact_level) == (4, True, 3)
    with pytest.raises(sqlslice.LimitError, match="Level 3 needs 657,280 candidates"):
        sqlslice.find(frame, error="error", max_level=3, max_candidates=500_000)


def test_a_plain_list_has_slices_that_chance_could_explain():
    frame = pl.DataFrame({"town": TOWNS * 10, "error": np.random.default_rng(0).random(400)})
    worst = frame.group_by("town").mean().top_k(5, by="error")["town"]
    result = sqlslice.find(frame, error="error", distinct=False, alpha=1, k=5)
    assert set(descriptions(result)) == {f"town = '{town}'" for town in worst}


def test_all_values_of_a_column_with_nulls_are_worded_as_present():
    frame = pl.DataFrame({"stars": [None, None, 1, 2, 3] * 8}).with_columns(
        error=pl.col("stars").is_not_null()
    )
    result = sqlslice.find(frame, error="error", distinct=False)
    assert descriptions(result)[0] == "stars is present"
    assert not [own for own in result.predicates["where"] if "None" in own]


def test_the_length_of_free_text_is_a_feature():
    lengths = np.random.default_rng(0).integers(20, 900, 4000)
    frame = pl.DataFrame({"prompt": [f"{row} word ".ljust(size, "x") for row, size in enumerate(lengths)]})
    result = sqlslice.find(failing(frame, "length(prompt) >= 800", 0.9), error="error")
    assert descriptions(result) == ["length(prompt) >= 800"]


def test_a_problem_on_three_of_many_columns_is_found_and_the_exact_level_is_told():
    frame = pl.DataFrame(np.random.default_rng(0).random((3000, 200)) < 0.5)
    result = sqlslice.find(failing(frame, "column_3 AND column_70 AND column_150", 0.9), error="error")
    assert descriptions(result) == ["column_3 = true AND column_70 = true AND column_150 = true"]
    assert (result.exact, result.exact_level) == (False, 2)


def test_a_given_support_holds_for_small_slices_too():
    frame = failing(trips(), "town = 't05' AND line = 'a'")
    assert (sqlslice.find(frame, error="error", min_support=0.01).slices["size"] >= 400).all()


def test_a_rare_value_with_huge_errors_comes_before_the_range_that_holds_it():
    rng = np.random.default_rng(0)
    distance, rows = rng.random(6000), np.arange(6000)
    zone = pl.Series(rng.choice(list("abc"), 6000)).set(pl.Series(rows < 30), None)
    distance[:60] = 0
    error = rng.exponential(size=6000) * np.select([rows < 30, rows < 60], [300, 30], 1)
    result = sqlslice.find(pl.DataFrame({"zone": zone, "distance": distance, "error": error}), error="error")
    assert descriptions(result)[0] == "zone is missing"


def test_a_set_is_spelled_the_shorter_way():
    rng = np.random.default_rng(0)
    shop = rng.choice(["plain", "noisy", "scarce"], 3000, p=[0.7, 0.2, 0.1])
    error = rng.exponential(np.select([shop == "noisy", shop == "scarce"], [4, 2], 0.01))
    result = sqlslice.find(pl.DataFrame({"shop": shop, "error": error}), error="error")
    assert "shop = 'noisy'" in descriptions(result)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [400, 5000])
@pytest.mark.parametrize("kind", ["i1", "u1", "i8", "u8"])
def test_whole_numbers_up_to_the_ends_of_their_type_are_counted_exactly(kind, rows):
    rng, ends = np.random.default_rng(rows), np.iinfo(kind)
    values = rng.integers(ends.min, ends.max, rows, kind, endpoint=True)
    inside = (values >= np.sort(values)[rows // 10]) & (values < np.sort(values)[rows * 6 // 10])
    frame = pl.DataFrame({"x": values, "error": inside * 1.0})
    result = sqlslice.find(frame, error="error")
    assert len(result.slices)
    assert_matches(result, frame)


def test_a_column_with_given_borders_has_just_those():
    result = sqlslice.find(failing(trips(), "age >= 75"), error="error", borders={"age": [40, 70]})
    assert descriptions(result) == ["age >= 70"]


def test_order_threads_and_memory_change_nothing():
    frame = failing(trips(), "age >= 80 OR (line = 'c' AND isodow(departs) > 5)", 0.2)
    first = sqlslice.find(frame, error="error", threads=2)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    second = sqlslice.find(shuffled, error="error", threads=1, memory_limit="32MB")
    assert len(first.slices) == 2
    assert first.slices.equals(second.slices)
    assert first.predicates.equals(second.predicates)


def test_the_sample_for_seeds_does_not_depend_on_order_or_memory():
    frame = trips(60_000)
    mean = np.exp(frame["age"].to_numpy() / 40 + np.minimum(frame["delay"].to_numpy(), 150) / 100)
    frame = frame.with_columns(error=np.random.default_rng(1).exponential(mean))
    first = sqlslice.find(frame, error="error")
    second = sqlslice.find(frame.reverse(), error="error", memory_limit="32MB")
    assert len(first.slices)
    assert first.predicates.equals(second.predicates)
    assert first.pruning["valid"].equals(second.pruning["valid"])
    assert_matches(first, frame)


def days(first, end):
    day = np.repeat(np.arange(first, end), 100)
    rng = np.random.default_rng(first)
    return pl.DataFrame(
        {
            "day": np.datetime64("2024-01-01") + day,
            "region": rng.choice(list("abcd"), len(day)),
            "error": rng.exponential(np.where(day >= 451, 3, 1)),
        }
    )


@pytest.mark.parametrize("loaded", [365, 451])
def test_a_problem_that_arrives_with_an_update_is_listed_as_a_fresh_search_would(loaded):
    with sqlslice.connect() as db:
        db.load(days(0, loaded), error="error")
        db.find()
        updated = db.update(insert=days(loaded, 465))
        fresh = sqlslice.find(db.table("data"), error="error")
    start = dt.date(2024, 1, 1) + dt.timedelta(451)
    assert descriptions(updated) == descriptions(fresh) == [f"day >= {start}"]
