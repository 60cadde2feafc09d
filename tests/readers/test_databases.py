import logging
import traceback
from decimal import Decimal
from urllib.parse import urlsplit

import adbc_driver_postgresql.dbapi as adbc
import duckdb
import polars as pl
import pytest

from sqlslice.cli import main
from sqlslice.errors import DatabaseError, DataError, OptionError
from sqlslice.execution.connection import open_session
from sqlslice.readers import ReadOptions, from_connection, is_postgres, open_data, without_password

ROWS = {"n": [1, 2], "kind": ["a", "b"]}
SELECTIONS = [
    {"table": "Scores"},
    {"table": "main.scores"},
    {"table": "odd.name"},
    {"query": "SELECT * FROM scores WHERE kind <> 'é;'; -- all"},
]


@pytest.fixture
def warehouse(tmp_path):
    with duckdb.connect(path := tmp_path / "warehouse.duckdb") as connection:
        connection.execute("CREATE TABLE scores (n INTEGER, kind ENUM('a', 'b'))")
        connection.execute("INSERT INTO scores VALUES (1, 'a'), (2, 'b')")
        connection.execute('CREATE VIEW "odd.name" AS FROM scores')
    return path


@pytest.mark.parametrize("selection", SELECTIONS)
def test_a_duckdb_file(read, warehouse, selection):
    found = read(warehouse, **selection)
    assert (found.columns, found.types["kind"]) == (ROWS, "VARCHAR")
    duckdb.connect(warehouse).close()  # the file is free again


@pytest.mark.parametrize("read_only", [False, True])
def test_the_open_database_by_name_by_path_and_as_a_relation(read, write, warehouse, read_only):
    with duckdb.connect(warehouse, read_only=read_only) as user, (own := open_session(user)).connection:
        for selection in SELECTIONS:
            assert read(None, on=own, **selection).columns == ROWS
            assert read(warehouse, on=own, **selection).columns == ROWS
            assert read(warehouse, **selection).columns == ROWS
        assert read(user.table("scores"), on=own).columns == ROWS
        assert read(write("n,kind\n1,a\n2,b\n(2 rows)\n"), on=own).columns == ROWS
        assert own.connection.execute("SHOW TABLES").fetchall() == [("odd.name",), ("scores",)]


def test_what_only_the_users_connection_sees(read, warehouse):
    with duckdb.connect(warehouse) as user, (own := open_session(user)).connection:
        assert from_connection(user, ReadOptions(table="scores")) == (None, ReadOptions(table="scores"))
        user.execute("CREATE TEMP TABLE scores AS SELECT 7 AS n")
        user.register("frame", pl.DataFrame({"n": [7]}))
        for options in (ReadOptions(table="scores"), ReadOptions(query="FROM frame")):
            data, rest = from_connection(user, options)
            assert read(data, on=own, **vars(rest)).columns == {"n": [7]}


@pytest.mark.parametrize(
    ("selection", "error", "message"),
    [
        ({}, OptionError, "'scores'"),
        ({"table": "score"}, DataError, "Did you mean 'scores'"),
        ({"query": "SELECT absent FROM scores"}, DataError, "absent"),
        ({"query": "SELEC 1"}, DataError, "syntax"),
        ({"query": "SELECT n, n FROM scores"}, DataError, "Duplicate"),
        ({"query": "SELECT kind::VARCHAR::INTEGER FROM scores"}, DataError, "convert"),
        ({"query": "SELECT 1; DROP TABLE scores"}, OptionError, "single SELECT"),
    ],
)
def test_a_bad_selection(read, warehouse, selection, error, message):
    with pytest.raises(error, match=message):
        read(warehouse, **selection)


def test_a_file_that_is_no_database(read, write):
    with pytest.raises(DatabaseError, match="Expected a DuckDB database"):
        read(write("text", "other.duckdb"), table="t")


@pytest.fixture(scope="module")
def server(postgres):
    with adbc.connect(postgres, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TYPE reader_mood AS ENUM ('calm')")
        cursor.execute(
            'CREATE TABLE "Reader rows" '
            "(price numeric(9, 3), free numeric, cash money, mood reader_mood, code char(3))"
        )
        cursor.execute("""INSERT INTO "Reader rows" VALUES (1.125, 0.1234567891, 12.5, 'calm', 'a')""")
        cursor.execute("""INSERT INTO "Reader rows" VALUES ('NaN', NULL, NULL, NULL, NULL)""")
        cursor.execute("CREATE SEQUENCE reader_counter")
    return postgres


@pytest.mark.parametrize(
    "selection",
    [
        {"table": "Reader rows"},
        {"table": "public.Reader rows"},
        {"table": '"public"."Reader rows"'},
        {"query": 'TABLE "Reader rows";'},
    ],
)
def test_postgres_types(read, server, selection):
    assert read(server, **selection).columns == {
        "price": [Decimal("1.125"), None],
        "free": [0.1234567891, None],
        "cash": [Decimal("12.5"), None],
        "mood": ["calm", None],
        "code": ["a", None],
    }


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_postgres_infinity_sorts_last(session, server, kind):
    query = f"SELECT unnest('{{infinity, 2024-03-25 12:00:00.25+00, NULL, -infinity}}'::{kind}[]) AS t"
    with open_data(session, server, ReadOptions(query=query)) as extract:
        rows = session.connection.sql(f"SELECT t::VARCHAR FROM {extract.relation} ORDER BY t").fetchall()
    assert [text and text[:10] for (text,) in rows] == ["-infinity", "2024-03-25", "infinity", None]


def test_partition_folders_are_no_connection_strings():
    assert not any(map(is_postgres, ["host=*", "service=web", "host=a/dbname=b/0.csv", "my host=a"]))
    assert all(map(is_postgres, ["dbname=sales", "user=me host=/run/postgresql", "port=1 password = 'a/b'"]))


def test_a_postgres_string_of_keywords(read, server, capsys):
    url = urlsplit(server)
    keywords = (
        f"host={url.hostname} password={url.password} port={url.port} user={url.username} dbname=postgres"
    )
    assert read(keywords, query="SELECT 1 AS a").columns == {"a": [1]}
    for arguments in (["--table", "absent"], [], [keywords], ["--top", keywords]):
        assert main(["find", keywords, "--error", "e", *arguments]) == 2
    assert url.password not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("change", "selection", "message"),
    [
        ("", {"table": "absent"}, "no table 'absent'"),
        ("", {"query": "SELECT absent"}, "absent"),
        (
            "",
            {"query": "SELECT 1 / (200000 - n) AS x FROM generate_series(1, 200000) AS n"},
            "division by zero",
        ),
        ("", {"query": "SELECT nextval('reader_counter')"}, "read-only"),
        ("wrong", {"table": "t"}, "authentication failed"),
        ("%zz", {"table": "t"}, "percent-encoded"),
    ],
)
def test_postgres_failures_hide_the_password(read, server, caplog, change, selection, message):
    password = server.split(":")[2].split("@")[0]
    with caplog.at_level(logging.DEBUG), pytest.raises(DataError, match=message) as failure:
        read(server.replace(password, password + change), **selection)
    error = failure.value
    while error is not None:
        assert password not in "".join(traceback.format_exception(error)) + caplog.text
        error = error.__context__


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://me:p@s/s@127.0.0.1:5432/db", "postgresql://me@127.0.0.1:5432/db"),
        ("postgresql://127.0.0.1:5432/db?password=s@&user=me", "postgresql://127.0.0.1:5432/db?user=me"),
        ("postgresql://me@127.0.0.1:5432/db", "postgresql://me@127.0.0.1:5432/db"),
        ("host=db password = 'a \\' b=c' user=me", "host=db user=me"),
        ("Host=db;Password=a b;Port=1", "Host=db;Port=1"),
        ("https://token@example.org/a.csv?sig=s&x=1", "https://example.org/a.csv"),
        ("abfs://box@account/part-?.csv", "abfs://box@account/part-?.csv"),
        ("abfs://box@account/a.csv?sv=1&sig=s", "abfs://box@account/a.csv"),
        ("out/host=db/a?.csv", "out/host=db/a?.csv"),
    ],
)
def test_without_password(url, expected):
    assert without_password(url) == expected
