"""Every feature, timed from one input format. Each function here runs in a child process."""

import datetime
import http.server
import io
import threading
import urllib.request
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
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

Steps = Generator[tuple[str, Callable[[], object]], None, None]

COMMAND_LINE = "command line"
WAYS = ["polars", "pandas", "Parquet", "CSV", "HTTP", "database", COMMAND_LINE]
READ = "DuckDB's own read"
LOADING = [READ, "load"]
STEPS = [
    *LOADING,
    *("plain search", "default search", "insert", "delete", "all errors"),
    *("diff", "check", "report", "acquire", "estimator"),
    *("audit", "measure", "changes"),
]
REGRESSION = {"label": "label", "prediction": "prediction"}
# Searches that keep nothing, with the options that each changes. The others are timed against the first.
MEASURES = {
    "squared": {},
    "weight": {"weight": "weight"},
    "baseline": {"baseline": "baseline"},
    "relative": {"loss": "relative"},
    "under-prediction": {"loss": "under-prediction"},
    "false-discovery": {"label": "label > 100", "prediction": "prediction > 100", "loss": "false-discovery"},
}
BASELINE_AUDIT = "audit with baseline"
ALL_STEPS = [*STEPS, *MEASURES, BASELINE_AUDIT]
QUOTAS = {"region = 'v2' AND age >= 68": 20, "region = 'v5'": 20}
WARM_UP_ROWS = 300


def write_inputs(generator: generate.Generator, rows: int, folder: Path) -> None:
    """Write the table, the data for its updates and a scored copy, as Parquet files."""
    generate.write_parquet(generator, rows, folder / "rows.parquet")
    table = pl.scan_parquet(folder / "rows.parquet")
    generator(SMALL_DELTA, first_id=rows).write_parquet(folder / "insert.parquet")
    deleted = pl.col("id").is_in(range(0, rows, rows // SMALL_DELTA)[:SMALL_DELTA])
    table.filter(deleted).select("id").sink_parquet(folder / "delete.parquet")
    retrained = table.filter(~deleted).select("id", pl.col("error") * (0.5 + pl.col("id") % 101 / 100))
    retrained.sink_parquet(folder / "errors.parquet")
    _scored(table).sink_parquet(folder / "scored.parquet")


def _scored(table: pl.LazyFrame) -> pl.LazyFrame:
    """Two weeks of a regression with these errors. In the second, those of one region double."""

    def drawn(values: int, seed: int) -> pl.Expr:
        return (pl.col("id").hash(seed) % values).cast(pl.Int64)

    day, prediction = drawn(14, 0), 90 + drawn(2_000, 1) / 100
    error = pl.col("error") * (1 + ((day >= 7) & (pl.col("region") == "v5")).cast(int))
    return table.with_columns(
        day=datetime.date(2024, 5, 1) + pl.duration(days=day),
        prediction=prediction,
        label=prediction + (2 * drawn(2, 2) - 1) * error.sqrt(),
        baseline=prediction + drawn(101, 3) / 100 - 0.5,
        weight=1 + drawn(5, 4),
    ).drop("error")


def time_way(way: str, folder: Path, chosen: Collection[str], depth: int | None) -> None:
    """Emit the seconds of each chosen step, or `refused`, on the inputs in a folder."""
    with scratch_file() as small:
        write_inputs(partial(generate.mixed, numeric=2, text=2), WARM_UP_ROWS, small.parent)
        for _, step in _steps(way, small.parent, chosen, depth):
            step()
    for name, step in _steps(way, folder, chosen, depth):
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


def _steps(way: str, folder: Path, chosen: Collection[str], depth: int | None) -> Steps:
    """It ends with the last chosen one, so that nothing is prepared for the others."""
    with scratch_file() as path, duckdb.connect(path) as connection, _served(folder) as url:
        if way == COMMAND_LINE:
            steps = _command_steps(folder, path.with_name("command.duckdb"), depth)
        else:
            arrive = partial(_arrive, way, folder, url, connection, path.parent)
            steps = _python_steps(way, folder, arrive, connection, path.parent, depth)
        last = [name for name in ALL_STEPS if name in chosen][-1]
        for name, step in steps:
            if name in chosen:
                yield name, step
            if name == last:
                steps.close()


@contextmanager
def _served(folder: Path) -> Iterator[str]:
    """The URL of a folder, on loopback."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _arrive(
    way: str, folder: Path, url: str, connection: duckdb.DuckDBPyConnection, scratch: Path, name: str
) -> Any:
    """One of the folder's Parquet files in an input format."""
    file = folder / f"{name}.parquet"
    if way == "HTTP":
        return f"{url}/{file.name}"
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


def _features(folder: Path) -> list[str]:
    return [name for name in pl.read_parquet_schema(folder / "rows.parquet") if name not in ("id", "error")]


def _discrete_features(file: Path, way: str) -> Any:
    """The estimator takes every value as a category, so its users bin numbers first: here by magnitude."""
    bins = pl.col(pl.Float64).arcsinh().round().cast(pl.Int64)
    features = pl.scan_parquet(file).drop("id", "error").with_columns(bins).collect()
    return features.to_pandas() if way == "pandas" else features


def _python_steps(
    way: str,
    folder: Path,
    arrive: Callable[[str], Any],
    connection: duckdb.DuckDBPyConnection,
    scratch: Path,
    depth: int | None,
) -> Steps:
    from sqlslice.estimator import Slicefinder
    from sqlslice.report import write_report
    from sqlslice.tailoring import Source, acquire

    rows, insert, delete, errors = map(arrive, ("rows", "insert", "delete", "errors"))
    source = {"table": "my_rows"} if way == "database" else {"data": rows}
    limit = {"max_level": depth} if depth else {}
    if isinstance(rows, Path):
        yield READ, lambda: _read_alone(rows)
    elif way == "HTTP":
        yield READ, lambda: _read_alone(Path(urllib.request.urlretrieve(rows, scratch / "copy.parquet")[0]))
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
    scored, columns = arrive("scored"), {**REGRESSION, "features": _features(folder)}
    yield "audit", lambda: sqlslice.audit(scored, **columns, **limit)
    yield "measure", lambda: sqlslice.measure(scored, **REGRESSION, by="region", where="age >= 68")
    with sqlslice.connect(connection, schema="monitored") as db:
        db.load(scored, **columns, time="day")
        yield "changes", lambda: db.changes(**limit)
    for name, options in MEASURES.items():
        yield name, partial(sqlslice.find, scored, **columns | options, **limit)
    yield BASELINE_AUDIT, lambda: sqlslice.audit(scored, **columns, **limit, baseline="baseline")


def _command_steps(folder: Path, database: Path, depth: int | None) -> Steps:
    """The command line reads Parquet here, and loads as part of a search."""
    rows, limit = folder / "rows.parquet", ("--max-level", depth) if depth else ()
    find = "find", rows, "--error", "error", "--id", "id", *limit, "--db"
    plain_database = database.with_name("plain.duckdb")
    yield "plain search", lambda: run_command(*find, plain_database, "--no-ranges", "--no-distinct")
    yield "default search", lambda: run_command(*find, database)
    yield "insert", lambda: run_command("update", database, "--insert", folder / "insert.parquet")
    yield "delete", lambda: run_command("update", database, "--delete", folder / "delete.parquet")
    yield "all errors", lambda: run_command("update", database, "--errors", folder / "errors.parquet")
    yield "diff", lambda: run_command("diff", database)
    yield "check", lambda: run_command("check", database, rows)
    yield "report", lambda: run_command("report", database, "-o", database.with_name("report.html"))
    scored = folder / "scored.parquet", *(f"--{name}={column}" for name, column in REGRESSION.items())
    features, monitored = f"--features={','.join(_features(folder))}", database.with_name("monitored.duckdb")
    yield "audit", lambda: run_command("audit", *scored, features, *limit)
    yield "measure", lambda: run_command("measure", *scored, "--by", "region", "--where", "age >= 68")
    run_command("find", *scored, features, "--time", "day", "--max-level", 1, "--db", monitored)
    yield "changes", lambda: run_command("changes", monitored, *limit)
