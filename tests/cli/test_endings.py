"""Mistakes, interruptions and closed pipes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from sqlslice import progress

FIND = "find rows.parquet --error loss"
SQLSLICE = [sys.executable, "-m", "sqlslice"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fnd", "fnd"),
        ("find", "No data"),
        ("find rows.parquet", "--label COLUMN and --prediction COLUMN"),
        ("find rows.parquet more.parquet --error loss", "quotes around a glob"),
        (f"{FIND} --ignore city zone", "'zone'"),
        ("update a.duckdb rows.parquet", "an option's name"),
        ("find nothing.csv --error loss --db new.duckdb", "nothing.csv"),
        ("find rows.parquet --error los --db new.duckdb", "Did you mean 'loss'"),
        ("find rows.parquet --error city --db a.duckdb --replace", "city"),
        (f"{FIND} --db new.duckdb --alpha 2", "alpha"),
        (f"{FIND} --db new.duckdb --memory-limit much", "--memory-limit"),
        (f"{FIND} --db a.duckdb --replace -k 0", "k is 0"),
        (f"{FIND} --db a.duckdb", "replace"),
        (f"{FIND} --db rows.parquet", "rows.parquet"),
        (f"{FIND} --db no/folder.duckdb", "no/folder.duckdb"),
        (f"{FIND} --db .", "."),
        (f"{FIND} -k many", "integer"),
        (f"{FIND} --format xml", "xml"),
        (f"{FIND} --min-support 1.5", "--min-support"),
        (f"{FIND} --max-level deep", "--max-level"),
        (f"{FIND} --bins 5,age=3", "COLUMN=VALUE"),
        (f"{FIND} --borders 1,2", "column first"),
        (f"{FIND} --borders age=old", "old"),
        (f"{FIND} --storage rows", "--spark"),
        (f"{FIND} --spark nowhere", "nowhere"),
        ("find a.duckdb --bins 5", "--bins applies when data is loaded"),
        ("find --db new.duckdb", "does not exist"),
        ("update new.duckdb --insert rows.parquet", "does not exist"),
        ("update a.duckdb --insert rows.parquet", "duplicate"),
        ("update a.duckdb --strategies P9", "P9"),
        ("update a.duckdb --table more", "nothing to read"),
        ("show new.duckdb", "does not exist"),
        ("show rows.parquet", "rows.parquet"),
        ("show a.duckdb --run 7", "no run 7"),
        ("history a.duckdb --schema other", "no data"),
        ("diff a.duckdb", "no run before"),
        ("check a.duckdb rows.parquet --max-lift nan", "--max-lift"),
        ("report a.duckdb -o a.duckdb", "database itself"),
        ("report a.duckdb -o no/folder.html", "no/folder.html"),
        ("sql a.duckdb SELEC", "query failed"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(run, stored, command, words):
    ending = run(command)
    assert (ending.status, ending.out) == (2, "")
    assert ending.err.startswith("Error: ")
    assert words in ending.err
    assert sorted(path.name for path in Path().iterdir()) == ["a.duckdb", "rows.parquet"]
    assert run("show a.duckdb --format json").json == stored


@pytest.mark.parametrize(
    "command",
    ["{}", "show {}", "show a.duckdb {}", FIND + " --db={}", FIND + " -k {}", "report a.duckdb -o {}"],
)
@pytest.mark.parametrize("url", ["postgresql://ann:hunter2@host/db", "sc://host/;token=hunter2"])
def test_a_url_in_the_wrong_place_shows_no_password(run, stored, command, url):
    ending = run(command.format(url))
    assert ending.status == 2
    assert "hunter2" not in ending.err


def test_ctrl_c_ends_quietly_and_leaves_no_file(run, rows):
    def interrupt(step, done):
        if step == "Saving":
            raise KeyboardInterrupt

    with progress.watch(interrupt):
        assert run(FIND, "--db new.duckdb") == (130, "", "")
    assert [path.name for path in Path().iterdir()] == ["rows.parquet"]


@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_closed_pipe_ends_quietly(stored, format):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        ended = subprocess.run(
            [*SQLSLICE, "show", "a.duckdb", "--format", format],
            stdout=closed,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": ""},
        )
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.parametrize(("closing", "left"), [(">&-", "err"), ("2>&-", "out")])
def test_a_command_runs_without_an_output_stream(run, rows, closing, left):
    arguments = f"{FIND} --max-candidates 20 --format csv"
    usual = run(arguments)
    assert "Note" in usual.err
    command = ["sh", "-c", f'"$@" {closing}', "sh", *SQLSLICE, *arguments.split()]
    ended = subprocess.run(command, capture_output=True)
    assert ended.returncode == 0
    assert (ended.stdout + ended.stderr).decode() == getattr(usual, left)


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", *SQLSLICE[1:], *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


@pytest.mark.parametrize("command", [[], ["find"]])
def test_help_imports_no_engine(command):
    modules = imported(*command, "--help")
    assert "click" in modules
    assert not modules & {"duckdb", "polars", "pyarrow", "numpy"}


def test_a_search_imports_no_extra(run, rows):
    modules = imported(*FIND.split(), "--format", "json")
    assert "duckdb" in modules
    assert not modules & {"pandas", "scipy", "sklearn", "plotly", "pyspark", "rich"}
