"""After `forget`, no byte of the database holds a value of a deleted row."""

import struct

import duckdb
import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.cli.app import main

NAME, AMOUNT, ERROR = "Zq8xWv", 98765.4321987, 7.123456789123
SECRETS = [NAME.encode(), b"98765.43", struct.pack("<d", AMOUNT), struct.pack("<d", ERROR)]


def rows():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"id": range(600), "name": ["a", "b", "c"] * 200, "amount": rng.integers(0, 5, 600) * 1.0}
    )
    gone = pl.col("id") >= 540
    return frame.with_columns(
        name=pl.when(gone).then(pl.lit(NAME)).otherwise("name"),
        amount=pl.when(pl.col("id") >= 560).then(AMOUNT).otherwise("amount"),
        error=pl.when(pl.col("id") == 599)
        .then(ERROR)
        .when(gone)
        .then(7.0)
        .when(pl.col("name") == "a")
        .then(3.0)
        .otherwise(0.1),
    )


def secrets_in(folder):
    content = b"".join(path.read_bytes() for path in folder.iterdir())
    return [secret for secret in SECRETS if secret in content]


@pytest.mark.parametrize("name", ["audit.duckdb", "sqlslice.duckdb", "plain"])
def test_no_deleted_value_stays_and_all_else_does(tmp_path, name, capsys):
    path = tmp_path / name
    with sqlslice.connect(path) as db:
        db.sql("CREATE TABLE mine AS SELECT 42 AS answer")
        db.load(rows(), error="error", id="id")
        db.find(k=30, distinct=False)
    path.chmod(0o600)
    with sqlslice.connect(path) as db:
        last = db.update(delete_where=f"name = '{NAME}'")
    assert secrets_in(tmp_path) == SECRETS
    assert main(["forget", str(path)]) == 0
    assert (secrets_in(tmp_path), list(tmp_path.iterdir()), path.stat().st_mode & 0o777) == (
        [],
        [path],
        0o600,
    )
    assert main(["show", str(path), "--run", "1"]) == main(["diff", str(path)]) == 0
    assert "(forgotten)" in capsys.readouterr().out
    with sqlslice.connect(path) as db:
        assert (db.sql("FROM mine").item(), len(db.table("deltas"))) == (42, 0)
        assert db.table("data").equals(rows()[:540])
        assert db.result().slices.equals(last.slices)
        assert "name = 'a'" in db.result(1).slices["description"]
        assert (
            db.sql("SELECT tags['storage_version'] FROM duckdb_databases() WHERE path NOTNULL").item()
            == "v1.0.0+"
        )
        assert db.update(delete=[0]).slices["size"][0] == 179
        assert db.diff().filter(description="name = 'a'")["size_before"].item() == 180


def test_an_emptied_table_can_be_forgotten_and_filled_again(tmp_path):
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        db.load(rows(), error="error", id="id")
        db.update(delete_where="true")
        db.forget()
        assert db.update(insert=rows()[:540]).slices["description"][0] == "name = 'a'"
    assert not secrets_in(tmp_path)


def test_forget_is_refused_where_it_cannot_replace_the_file(tmp_path):
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        db.load(rows(), error="error", id="id")
        db.update(delete=[0])
        with (
            duckdb.connect(tmp_path / "audit.duckdb"),
            pytest.raises(sqlslice.DatabaseError, match="another conn"),
        ):
            db.forget()
        with db.writing(), pytest.raises(sqlslice.DatabaseError, match="after writing"):
            db.forget()
        assert len(db.table("deltas")) == 1
