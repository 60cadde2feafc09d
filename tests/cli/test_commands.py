"""The commands mirror the library."""

import io
import re
from dataclasses import fields
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sqlslice
from sqlslice.cli.app import COMMANDS
from sqlslice.options import DataOptions, SearchOptions
from sqlslice.readers import ReadOptions

FIND = "find rows.parquet --error loss --id id"
MANUAL = Path(__file__).parents[2] / "docs" / "command-line.md"


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("-k 3 --no-distinct --alpha 0.9", {"k": 3, "distinct": False, "alpha": 0.9}),
        ("--no-ranges --min-support 0.1 --min-z 1", {"ranges": False, "min_support": 0.1, "min_z": 1}),
        ("--min-support 300 --max-level 1", {"min_support": 300, "max_level": 1}),
        ("--max-level none --no-reuse --threads 1 --memory-limit 1GB", {"max_level": None}),
        ("--max-level 0 --filter age>30", {"max_level": None, "filter": "age>30"}),
        ("--ignore city,zone", {"ignore": ["city", "zone"]}),
        ("--features age --features zone --bins 4", {"features": ["age", "zone"], "bins": 4}),
        (
            "--bins age=3,zone=2 --binning age=width",
            {"bins": {"age": 3, "zone": 2}, "binning": {"age": "width"}},
        ),
        ("--borders age=40,54.5,zone=2", {"borders": {"age": [40, 54.5], "zone": [2]}}),
        ("--categorical zone --no-distinct", {"categorical": ["zone"], "distinct": False}),
    ],
)
def test_find_gives_what_the_library_gives(run, rows, arguments, options):
    expected = sqlslice.find(rows, error="loss", id="id", **options)
    found = run(FIND, arguments, "--format json").json
    assert (
        [{name: row[name] for name in expected.slices.columns} for row in found["slices"]]
        == expected.slices.to_dicts()
        != []
    )
    assert [found[name] for name in ("rows", "error_mean", "exact", "notes")] == [
        expected.rows,
        expected.error_mean,
        True,
        expected.notes,
    ]
    assert [path.name for path in Path().iterdir()] == ["rows.parquet"]


def test_every_option_of_the_library_is_there(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = run("find --help").out
    for option in (*fields(DataOptions), *fields(SearchOptions), *fields(ReadOptions)):
        assert f"--{option.name.replace('_', '-')} " in shown


@pytest.mark.parametrize("name", [command.name for command in COMMANDS])
def test_every_command_is_in_the_manual(run, name):
    manual = MANUAL.read_text(encoding="utf-8")
    assert f"`{name}" in manual
    if name not in ("loop", "dashboard"):  # they have a page of their own
        assert [
            option
            for option in re.findall(r"--[a-z][a-z-]+", run(name, "--help").out)
            if option not in manual
        ] == []


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_help_says_what_the_command_does(run, command):
    for ending in (run(command.name, "-h"), run()):
        assert (ending.status, command.callback.__doc__ in " ".join(ending.out.split())) == (0, True)


def test_a_name_with_a_comma_is_quoted(run, rows):
    rows.rename({"city": "city, or town"}).write_parquet("rows.parquet")
    [found] = run(FIND, ["--features", '"city, or town"'], "--format json").json["slices"]
    assert found["description"] == "city, or town = 'Oslo'"


def test_show_repeats_the_search(run, stored):
    assert run("show a.duckdb --format json").json == stored
    table = pl.read_csv(io.StringIO(run("show a.duckdb --format csv").out))
    assert_frame_equal(table, pl.DataFrame(stored["slices"]).drop("predicates"))


@pytest.mark.parametrize("database", ["a.duckdb", "--db a.duckdb", "a.duckdb --db ./a.duckdb"])
def test_a_database_is_searched_again(run, stored, database):
    again = run("find", database, "--max-level 1 --format json").json
    assert (again["run_id"], {row["level"] for row in again["slices"]}) == (2, {1})
    assert run("show a.duckdb --run 1 --format json").json == stored


@pytest.mark.parametrize(
    "places", ["w.duckdb", "w.duckdb --db w.duckdb", "--db w.duckdb", "w.duckdb --db b.duckdb"]
)
def test_a_table_of_a_warehouse(run, stored, places):
    with duckdb.connect("w.duckdb") as warehouse:
        warehouse.execute("CREATE TABLE scored AS FROM 'rows.parquet'")
    found = run("find", places, "--table scored --error loss --id id --format json").json
    assert found["slices"] == stored["slices"]


def test_schemas_hold_several_models_and_replace_starts_over(run, stored):
    assert run(FIND, "--db a.duckdb --schema young --filter age<50").status == 0
    assert run("show a.duckdb --format json").json == stored
    young = run("show a.duckdb --schema young --format json").json["rows"]
    assert run(FIND, "--db a.duckdb --replace --filter age<50 --format json").json["rows"] == young < 1200


def test_update_history_and_diff(run, rows, stored):
    rows.head(5).with_columns(pl.col("id") + 5000).write_csv("new.csv")
    rows.select("id").tail(2).write_csv("old.csv")
    rows[:-2].filter(city="Oslo").select("id", pl.col("loss") * 0.9).write_parquet("errors.parquet")
    changes = "--insert new.csv --delete old.csv --errors errors.parquet --strategies P1,P3"
    assert run("update a.duckdb", changes, "--format json").json["rows"] == 1203
    [change] = (row for row in run("diff a.duckdb --format json").json if row["rank_before"] == 1)
    assert (change["change"], change["size_before"]) == ("better", stored["slices"][0]["size"])
    assert "From run 1 to run 2: 1 better" in run("diff a.duckdb").out
    assert run("update a.duckdb --approximate --strategies none --format json").json["exact"] is False
    runs = run("history a.duckdb --format json").json
    assert [(row["inserted"], row["deleted"]) for row in runs] == [(0, 0), (5, 2), (0, 0)]
    assert "update +5 -2 ~" in run("history a.duckdb").out


def test_check_is_a_gate(run, rows, stored):
    rows.with_columns(fixed=0.1).write_csv("next.csv")
    failed = run("check a.duckdb next.csv --max-lift 2")
    assert (failed.status, "FAILED" in failed.out) == (1, True)
    assert run("check a.duckdb next.csv").status == 0
    passed = run("check a.duckdb next.csv --max-lift 1 --error fixed --format json")
    assert (passed.status, passed.json["passed"], passed.json["rows"]) == (0, True, 1200)


def test_commands_that_read_leave_the_file_as_it_is(run, stored):
    run("update a.duckdb")
    before = Path("a.duckdb").read_bytes()
    for command in ("show", "history", "diff", "report"):
        assert run(command, "a.duckdb").status == 0
    assert run("check a.duckdb rows.parquet").status == 0
    assert "--write" in run("sql a.duckdb", ["CREATE TABLE mine AS SELECT 1 AS one"]).err
    assert Path("a.duckdb").read_bytes() == before
    assert run("sql a.duckdb --write", ["CREATE TABLE mine AS SELECT 1 AS one"]).status == 0
    assert run("sql a.duckdb --write", ["DELETE FROM mine; SELECT error('no')"]).status == 2
    assert run("sql a.duckdb --format json", ["FROM mine"]).json == [{"one": 1}]


def test_show_sql_prints_statements_beside_the_result(run, rows):
    ending = run(FIND, "--show-sql --format json")
    assert ending.json["slices"]
    assert "SELECT" in ending.err
    assert "SELECT" not in run(FIND).err


def test_the_demo_writes_nothing_unless_asked(run):
    ending = run("demo --max-level 1")
    assert (ending.status, list(Path().iterdir())) == (0, [])
    assert "145,000 rows" in ending.out and "Worse than the baseline" in ending.out
    assert "CC0" in ending.err
    assert run("demo --max-level 1 --db d.duckdb").out == run("show d.duckdb").out


def test_spark_gets_the_address_and_the_table(run, rows, monkeypatch):
    calls = []
    monkeypatch.setattr("sqlslice.spark.read", lambda *given: calls.append(given) or rows)
    monkeypatch.setattr("sqlslice.spark.attach", calls.append)
    assert run("find --table scored --spark local[1] --error loss --db a.duckdb").status == 0
    assert run("find a.duckdb --spark local[2]").status == run("update a.duckdb --spark local[3]").status == 0
    assert calls == [("local[1]", None, "scored"), "local[2]", "local[3]"]
