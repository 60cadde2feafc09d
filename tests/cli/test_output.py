"""What is printed fits the screen, and users' text stays text."""

import csv
import io
import re
import sys

import duckdb
import polars as pl
import pytest

FIND = "find rows.parquet --error loss --id id"
NAME, VALUE = "=[red]c\x1b[2J", "[/b]:smile:\x1b]0;x\x07\x9b'\"\n"


@pytest.fixture
def hostile(run, rows):
    frame = rows.with_columns(pl.col("city").replace("Oslo", VALUE)).rename({"city": NAME})
    frame.write_parquet("rows.parquet")
    assert run(FIND, "--db a.duckdb").status == run("update a.duckdb").status == 0
    return frame


@pytest.mark.parametrize("width", [44, 60, 80, 120])
def test_tables_fit_the_terminal(run, stored, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    run("find a.duckdb --no-distinct")
    for command in (
        "show a.duckdb",
        "diff a.duckdb",
        "check a.duckdb rows.parquet --max-lift 2",
        "history a.duckdb",
    ):
        shown = run(command).out
        assert max(map(len, shown.splitlines())) <= width
        assert "…" not in shown
        assert "city = 'Oslo'" in shown or "history" in command


@pytest.mark.parametrize("width", [10, 30, 40])
def test_a_tiny_terminal_cuts_no_figure_and_no_name(run, stored, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    run("update a.duckdb")
    assert run("history a.duckdb").out.count(" 1,200 ") == 2
    for command in ("show a.duckdb", "diff a.duckdb", "check a.duckdb rows.parquet"):
        assert "city = 'Oslo'" in run(command).out


def test_spare_columns_go_before_a_predicate_is_wrapped(run, rows, monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    rows.with_columns(pl.col("city").replace("Oslo", "Oslo and the towns around it")).write_parquet(
        "rows.parquet"
    )
    assert "city = 'Oslo and the towns around it'" in run(FIND).out


def test_the_progress_bar_is_gone_while_the_loop_prints(run, rows, monkeypatch, tmp_path):
    for place, part in enumerate(("train", "validation", "test", "pool")):
        rows.gather_every(4, place).write_parquet(f"{part}.parquet")
    parts = "".join(f'{part} = "{part}.parquet"\n' for part in ("train", "validation", "test"))
    source = 'sources = [{ name = "pool", data = "pool.parquet" }]'
    (tmp_path / "task.toml").write_text(f'target = "loss"\nid = "id"\nrounds = 1\n{parts}{source}')
    monkeypatch.setattr("sqlslice.cli.working._PATIENCE_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    ending = run("loop task.toml")
    hidden_cursor = re.findall(r"\x1b\[\?25l.*?\x1b\[\?25h", ending.err, re.DOTALL)
    assert "Round 0: 300 training rows" in ending.err
    assert "loss by round" in ending.out
    assert hidden_cursor and not any("training rows, validation" in bar for bar in hidden_cursor)


def test_unconfirmed_slices_stand_apart(run, rows):
    search = "--no-distinct --no-ranges --alpha 1 -k 40"
    slices = run(FIND, search, "--format json").json["slices"]
    assert {row["significant"] for row in slices} == {True, False}
    above, below = run(FIND, search).out.split("Unconfirmed")
    for row in slices:
        assert f"{row['rank']}  {row['description']}  " in (above if row["significant"] else below)


def test_an_empty_list_is_no_failure(run, rows):
    ending = run(FIND, "--alpha 0.5")
    assert (ending.status, "No slices" in ending.out, "empty because" in ending.err) == (0, True, True)
    assert run(FIND, "--alpha 0.5 --format json").json["slices"] == []
    assert run(FIND, "--alpha 0.5 --format csv").out.startswith("rank,description,")


@pytest.mark.parametrize("width", ["80", "300"])
def test_escapes_and_markup_stay_text(run, hostile, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", width)
    for command in (
        ["show", "a.duckdb"],
        ["diff", "a.duckdb"],
        ["check", "a.duckdb", "rows.parquet", "--show-sql"],
        ["sql", "a.duckdb", "FROM sqlslice.data LIMIT 9"],
        ["show", "a.duckdb", NAME],
        ["show", NAME],
    ):
        _, out, err = run(command)
        assert "=[red]c\\x1b[2J" in out + err
        assert not set(out + err) & set("\x1b\x07\x9b😄")


def test_json_keeps_text_exactly(run, hostile):
    ending = run("sql a.duckdb --format json", ["FROM sqlslice.data"])
    assert ending.json == hostile.to_dicts()
    assert not set(ending.out) & set("\x1b\x07\x9b")


def test_csv_runs_no_formula_and_its_where_selects_the_slice(run, hostile):
    row = next(csv.DictReader(io.StringIO(run("show a.duckdb --format csv").out)))
    assert row["description"].startswith("'=[red]c\\x1b")
    with duckdb.connect() as client:
        assert client.execute(f"SELECT count(*) FROM 'rows.parquet' WHERE {row['where']}").fetchall() == [
            (int(row["size"]),)
        ]
    query = "SELECT unnest(['=1', '+a', '-a', '@a', chr(9) || 'a', '-5', 'a']) AS \"@\", -1 AS \"'@\""
    cells = list(csv.reader(io.StringIO(run("sql a.duckdb --format csv", [query]).out)))
    assert [cell for cell, _ in cells] == ["'@", "'=1", "'+a", "'-a", "'@a", "'\ta", "-5", "a"]
    assert cells[1][1] == "-1"


def test_csv_on_a_terminal_spells_escapes_out(run, hostile, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b" not in run("show a.duckdb --format csv").out


def test_sql_prints_numbers_as_numbers(run, stored):
    query = "SELECT sum(2) AS total, 'nan'::DOUBLE AS nan, 1.5 AS fixed, [1, NULL] AS list"
    expected = {"total": 2, "nan": None, "fixed": 1.5, "list": [1, None]}
    assert run("sql a.duckdb --format json", [query]).json == [expected]


@pytest.mark.parametrize(
    "value",
    [
        "NULL",
        "'a'::BLOB",
        "['a'::BLOB]",
        "INTERVAL 3 DAY",
        "now()",
        "uuid()",
        "MAP {1: 'a'}",
        "{a: 1}",
        "TIME '10:00'",
        "'a'::ENUM('a')",
        "'infinity'::DATE",
        "'infinity'::TIMESTAMP",
        "[1, 2]::INT[2]",
        "'101'::BIT",
        "1 AS a, 2 AS a",
        '[2] AS "^a$"',
        "union_value(a := 1)",
        '1 AS "^a$", \'b\' AS "*"',
    ],
)
def test_sql_prints_any_type(run, stored, value):
    for format in ("table", "json", "csv"):
        ending = run("sql a.duckdb --format", format, [f"SELECT {value}"])
        assert (ending.status, bool(ending.out), ending.err) == (0, True, "")


def test_a_value_that_holds_and_stays_on_its_line(run, rows, monkeypatch):
    rows.with_columns(pl.col("city").replace("Oslo", "Research AND Sales")).write_parquet("rows.parquet")
    run("find rows.parquet --error loss --id id --db audit.duckdb")
    monkeypatch.setenv("COLUMNS", "72")
    lines = run("check audit.duckdb rows.parquet").out.splitlines()
    [own] = [line for line in lines if "city = 'Research AND Sales'" in line]
    assert "age" not in own
