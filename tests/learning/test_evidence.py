"""What is confirmed on tables with no real slice, and how often the intervals hold, by seeded simulation."""

import numpy as np
import polars as pl
import pytest

import sqlslice


def confirmed(frame, **options):
    return sqlslice.find(frame, error="error", **options).slices.filter("significant")


@pytest.mark.parametrize("tail", ["binary", "squared", "lognormal"])
def test_noise_is_rarely_confirmed(tail):
    def noise(seed):
        rng = np.random.default_rng(seed)
        errors = {
            "binary": rng.random(3000) < 0.05,
            "squared": rng.standard_t(3, 3000) ** 2,
            "lognormal": rng.lognormal(0, 2, 3000),
        }
        columns = {"code": rng.integers(0, 60, 3000), "x": rng.random(3000), "error": errors[tail]}
        return pl.DataFrame(columns | {"town": rng.integers(0, 150, 3000).astype(str)})

    assert sum(len(confirmed(noise(seed))) > 0 for seed in range(20)) <= 1


def users(seed, effect=0.0):
    """200 users of 50 rows, each with a random effect. A plan and an age belong to the user."""
    rng = np.random.default_rng(seed)
    user = np.repeat(np.arange(200), 50)
    plan = rng.choice(list("abcd"), 200)[user]
    level = rng.normal(0, 0.6, 200)[user] + effect * (plan == "a")
    return pl.DataFrame(
        {
            "user_id": 1000 + 7 * user,
            "plan": plan,
            "age": rng.integers(18, 70, 200)[user],
            "error": rng.exponential(np.exp(level)),
        }
    )


def test_groups_are_found_and_allowed_for():
    assert sum(len(confirmed(users(seed))) > 0 for seed in range(20)) <= 1
    assert sum(len(confirmed(users(seed), group=False)) > 0 for seed in range(5)) >= 4


@pytest.mark.parametrize("group", [None, "user_id"])
def test_a_real_slice_is_confirmed_in_spite_of_groups(group):
    result = sqlslice.find(users(0, effect=1.2), error="error", group=group)
    assert result.slices.filter("significant")["description"].to_list() == ["plan = 'a'"]
    assert any("'user_id' are taken as a group" in note for note in result.notes)


def test_an_identifier_gets_no_ranges():
    frame = users(0).with_columns(pl.col("error") * (1 + 3 * (pl.col("user_id") > 2100)))
    predicates = sqlslice.find(frame, error="error", group=False).predicates
    assert not predicates.filter(feature="user_id")["description"].str.contains(r"[<>]|\.\.").any()


@pytest.mark.parametrize("binary", [False, True])
def test_intervals_hold_the_true_mean_and_are_not_idly_wide(binary):
    covered, widths = [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        line = rng.choice(list("abcd"), 2000)
        mean = np.where(line == "a", 0.4, 0.1)
        error = rng.random(2000) < mean if binary else rng.exponential(mean)
        [row] = confirmed(pl.DataFrame({"line": line, "error": error})).to_dicts()
        covered.append(row["ci_low"] <= 0.4 <= row["ci_high"])
        widths.append((row["ci_high"] - row["ci_low"]) / (error[line == "a"].std() / row["size"] ** 0.5))
    assert np.mean(covered) >= 0.95
    assert np.mean(widths) < 8  # standard errors; a plain 95% interval has 3.9


def test_a_few_outlying_groups_are_named():
    frame = users(0).with_columns(pl.col("error") * (1 + 30 * pl.col("user_id").is_in([1007, 1700, 2050])))
    assert sqlslice.find(frame, error="error").slices["description"][0] == "user_id in (1007, 1700, 2050)"


@pytest.mark.parametrize("seed", range(4))
def test_a_column_of_many_values_does_not_spoil_a_fault(seed):
    rng = np.random.default_rng(seed)
    x, chance = rng.random((2, 4000))
    label = rng.random(4000) < np.where(x >= 0.88, chance / 4, chance)
    frame = pl.DataFrame({"x": x, "code": rng.integers(0, 999, 4000), "y": label, "p": chance})
    first = sqlslice.audit(frame, label="y", prediction="p").findings.row(0, named=True)
    assert (first["kind"], first["description"][:7], first["level"]) == ("over-prediction", "x >= 0.", 1)


def test_sets_of_numbers_that_were_narrowed_select_the_counted_rows():
    for seed in range(12):
        frame = (
            users(seed).with_columns(day=pl.date(2024, 1, 1) + pl.duration(days="user_id")).drop("user_id")
        )
        result = sqlslice.find(frame, error="error", group=False)
        for rank, size in result.slices.select("rank", "size").rows():
            assert result.mask(frame, rank).sum() == size
