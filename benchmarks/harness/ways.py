"""Every feature, timed through one way in. Each function here runs in a child process."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

import sqlslice
from benchmarks.harness import generate
from benchmarks.harness.child import emit
from benchmarks.harness.timing import timed
from benchmarks.harness.workload import PLAIN, SMALL_DELTA, scratch_file
from sqlslice import cli

Steps = Iterator[tuple[str, Callable[[], object]]]

COMMAND_LINE = "command line"
WAYS = ["polars", "pandas", "Parquet", "CSV", "database", COMMAND_LINE]
READ = "DuckDB's own read"
LOADING = [READ, "load"]
STEPS = [
    *LOADING,
    *("plain search", "default search", "insert", "delete", "all errors"),
    *("diff", "check", "report", "acquire", "estimator"),
]
QUOTAS = {"region = 'v2' AND age >= 68": 20, "region = 'v5'": 20}
WARM_UP_ROWS = 300


def write_inputs(generator: generate.Generator, rows: int, folder: Path) -> None:
    """Write the table and the data for its updates, as Parquet files."""
    generate.write_parquet(generator, rows, folder / "rows.parquet")
    table = pl.scan_parquet(folder / "rows.parquet")
    generator(SMALL_DELTA, first_id=rows).write_parquet(folder / "insert.parquet")
    deleted = pl.col("id").is_in(range(0, rows, rows // SMALL_DELTA)[:SMALL_DELTA])
    table.filter(deleted).select("id").sink_parquet(folder / "delete.parquet")
    retrained = table.filter(~deleted).select("id", pl.col("error") * (0.5 + pl.col("id") % 101 / 100))
    retrained.sink_parquet(folder / "errors.parquet")


def time_way(way: str, folder: Path, chosen: Collection[str], depth: int | None) -> None:
    """Emit the seconds of each chosen step, or `refused`, on the inputs in a folder."""
    with scratch_file() as small:
        write_inputs(partial(generate.mixed, numeric=2, text=2), WARM_UP_ROWS, small.parent)
        for name, step in _steps(way, small.parent, depth):
            if name in chosen:
                step()
    for name, step in _steps(way, folder, depth):
        if name in chosen:
            emit(**{name: _seconds_or_refusal(step)})


def run_command(*arguments: object) -> None:
    """In this process, because the time to start one varies by more than some commands take."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as messages:
        if cli.main(list(map(str, arguments))):
            raise sqlslice.SqlsliceError(messages.getvalue())


def _seconds_or_refusal(step: Callable[[], object]) -> float | str:
    try:
        return timed(step)[0]
    except sqlslice.SqlsliceError:
        return "refused"


def _steps(way: str, folder: Path, depth: int | None) -> Steps:
    with scratch_file() as path:
        if way == COMMAND_LINE:
            yield from _command_steps(folder, path, depth)
        else:
            with duckdb.connect(path) as connection:
                yield from _python_steps(way, folder, connection, path.parent, depth)


def _arrive(way: str, file: Path, connection: duckdb.DuckDBPyConnection, scratch: Path) -> Any:
    """Turn a Parquet file into the data of a way in."""
    if way == "Parquet":
        return file
    if way == "CSV":
        pl.scan_parquet(file).sink_csv(scratch / f"{file.stem}.csv")
        return scratch / f"{file.stem}.csv"
    if way == "database":
        connection.read_parquet(str(file)).create(f"my_{file.stem}")
        return connection.table(f"my_{file.stem}")
    frame = pl.read_parquet(file)
    return frame.to_pandas() if way == "pandas" else frame


def _read_alone(file: Path) -> None:
    with duckdb.connect() as connection:
        read = connection.read_csv if file.suffix == ".csv" else connection.read_parquet
        read(str(file)).create("copy")


def _discrete_features(file: Path, way: str) -> Any:
    """The estimator takes every value as a category, so its users bin numbers first: here by magnitude."""
    bins = pl.col(pl.Float64).arcsinh().round().cast(pl.Int64)
    features = pl.scan_parquet(file).drop("id", "error").with_columns(bins).collect()
    return features.to_pandas() if way == "pandas" else features


def _python_steps(
    way: str, folder: Path, connection: duckdb.DuckDBPyConnection, scratch: Path, depth: int | None
) -> Steps:
    from sqlslice.estimator import Slicefinder
    from sqlslice.report import write_report
    from sqlslice.tailoring import Source, acquire

    rows, insert, delete, errors = (
        _arrive(way, folder / f"{name}.parquet", connection, scratch)
        for name in ("rows", "insert", "delete", "errors")
    )
    source = {"table": "my_rows"} if way == "database" else {"data": rows}
    limit = {"max_level": depth} if depth else {}
    if isinstance(rows, Path):
        yield READ, lambda: _read_alone(rows)
    elif way == "database":
        yield READ, rows.to_arrow_table
    with sqlslice.connect(connection) as db:
        yield "load", lambda: db.load(**source, error="error", id="id")
        yield "plain search", lambda: db.find(**PLAIN, **limit)
        yield "default search", lambda: db.find(**limit, reuse=False)
        yield "insert", lambda: db.update(insert=insert)
        yield "delete", lambda: db.update(delete=delete)
        yield "all errors", lambda: db.update(errors=errors)
        yield "diff", lambda: db.diff()
        yield "check", lambda: db.check(rows)
        yield "report", lambda: write_report(db, scratch / "report.html")
    yield "acquire", lambda: acquire(QUOTAS, [Source(rows, name="rows", cost=1, id="id")])
    if way in ("polars", "pandas"):
        features = _discrete_features(folder / "rows.parquet", way)
        estimator = Slicefinder(alpha=0.95, k=10, max_l=depth or 3, min_sup=0.01, verbose=False)
        yield "estimator", lambda: estimator.fit(features, rows["error"])


def _command_steps(folder: Path, database: Path, depth: int | None) -> Steps:
    """The command line reads Parquet here, and loads as part of a search."""
    rows = folder / "rows.parquet"
    find = (
        "find",
        rows,
        "--error",
        "error",
        "--id",
        "id",
        *(("--max-level", depth) if depth else ()),
        "--db",
    )
    plain_database = database.with_name("plain.duckdb")
    yield "plain search", lambda: run_command(*find, plain_database, "--no-ranges", "--no-distinct")
    yield "default search", lambda: run_command(*find, database)
    yield "insert", lambda: run_command("update", database, "--insert", folder / "insert.parquet")
    yield "delete", lambda: run_command("update", database, "--delete", folder / "delete.parquet")
    yield "all errors", lambda: run_command("update", database, "--errors", folder / "errors.parquet")
    yield "diff", lambda: run_command("diff", database)
    yield "check", lambda: run_command("check", database, rows)
    yield "report", lambda: run_command("report", database, "-o", database.with_name("report.html"))
