import json

import polars as pl
import pytest


@pytest.fixture(autouse=True)
def scores(run):
    rows = {"user": ["a", "b"] * 30, "y": ["cat", "dog", "fox"] * 20, "a": 0.5, "b": 0.3, "c": 0.2}
    pl.DataFrame(rows).write_csv("scores.csv")


@pytest.mark.parametrize("group", ["--no-group", "--group USER"])
def test_a_probability_per_class(run, group):
    options = "--label y --prediction a,b,c --classes fox,dog,cat --loss zero-one --format json"
    found = json.loads(run(f"find scores.csv {options} {group}").out)
    assert found["error_mean"] == pytest.approx(2 / 3)
    assert "probabilities of {'fox', 'dog', 'cat'}" in found["notes"][0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--label y --prediction a", "--positive"),
        (
            "--label y --prediction a --loss log --threshold 0.4",
            "--threshold would have no effect on --loss log",
        ),
        ("--error a --correct b", "Got --error and --correct"),
        ("--correct a --group user --no-group", "both --group and --no-group"),
    ],
)
def test_messages_name_options_as_they_are_typed(run, options, words):
    ending = run(f"find scores.csv {options}")
    assert ending.status == 2
    assert words in ending.err
