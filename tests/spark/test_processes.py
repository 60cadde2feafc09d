"""Spark in processes of its own. A Python process has one session, so each test starts another."""

import json
import os
import subprocess
import sys

import pytest

import sqlslice
from tests.tables import Recipe

pytestmark = pytest.mark.usefixtures("needs_spark")

ON_CLUSTER = """
import json, sqlslice, sqlslice.spark

rows = sqlslice.spark.read("local-cluster[2,1,1024]", "rows.parquet").repartition(2)
with sqlslice.connect("audit.duckdb") as db:
    db.load(rows, error="error", id="id")
    print(json.dumps(db.find(max_level=2).slices.to_dicts()))
"""

WITHOUT_SQLSLICE = """
import sqlslice, sqlslice.spark

try:
    sqlslice.find(sqlslice.spark.attach("local[1]").range(9).selectExpr("id % 2 AS kind", "id"), error="id")
except sqlslice.SqlsliceError as error:
    print(error)
"""


def run_python(folder, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def test_two_executors_give_the_list_of_duckdb(tmp_path):
    frame = Recipe.random(1, columns=3, kinds=["number", "text"]).rows(60_000)
    frame.write_parquet(tmp_path / "rows.parquet")
    expected = sqlslice.find(frame, error="error", id="id", max_level=2).slices
    assert len(expected)
    listed = json.loads(run_python(tmp_path, "-c", ON_CLUSTER))
    assert [(row["where"], row["size"]) for row in listed] == expected.select("where", "size").rows()
    assert [row["score"] for row in listed] == pytest.approx(expected["score"].to_list(), rel=1e-9)
    with sqlslice.connect(tmp_path / "audit.duckdb") as db:
        assert db.find(max_level=2).slices["where"].equals(expected["where"])


def test_an_executor_without_sqlslice_is_named(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}/hidden:$PYTHONPATH" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / "sqlslice.py").write_text(
        "raise ModuleNotFoundError(\"No module named 'sqlslice'\")"
    )
    message = run_python(tmp_path, "-c", WITHOUT_SQLSLICE, PYSPARK_PYTHON=str(python))
    assert "executors lack the Python package 'sqlslice'" in message
