"""Reads every table and view of a database with whichever DuckDB is installed."""

import sys

import duckdb

with duckdb.connect(sys.argv[1], read_only=True) as client:
    names = [name for (name,) in client.sql("SELECT name FROM (SHOW ALL TABLES)").fetchall()]
    rows = {name: len(client.sql(f"FROM sqlslice.{name}").fetchall()) for name in names}
assert rows["lattice"] and rows["top_slices"], rows
print(f"DuckDB {duckdb.__version__} read {len(rows)} tables.")
