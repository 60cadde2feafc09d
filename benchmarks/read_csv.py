"""Times a clean CSV file's way into a table against DuckDB's own read_csv, and measures peak memory.

python -m benchmarks.read_csv [--megabytes 1000] [--memory-limit 500MB] [--repeats 3]
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sqlslice.execution.connection import open_session, scratch_session
from sqlslice.execution.session import Session
from sqlslice.readers import open_data

BYTES_PER_ROW = 73


def write_file(path: Path, megabytes: float) -> None:
    query, rows = Path(__file__).with_suffix(".sql").read_text(), int(megabytes * 1e6 / BYTES_PER_ROW)
    with scratch_session() as session:
        session.connection.sql(query.replace("$rows", str(rows))).write_csv(str(path))


def with_duckdb(session: Session, path: Path) -> None:
    session.connection.read_csv(str(path)).create("extract")


def with_sqlslice(session: Session, path: Path) -> None:
    with open_data(session, path) as extract:
        session.connection.sql(session.render("execution/select", relation=extract.relation)).create(
            "extract"
        )


READERS = {"DuckDB": with_duckdb, "sqlslice": with_sqlslice}


def read(reader: str, path: Path, memory_limit: str) -> tuple[float, float]:
    """Seconds, and the peak memory of the process in megabytes."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        session = open_session(Path(folder, "target.duckdb"), memory_limit=memory_limit)
        with session.connection:
            start = time.perf_counter()
            READERS[reader](session, path)
            seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--megabytes", type=float, default=1000, help="the larger file; the other is a quarter"
    )
    parser.add_argument("--memory-limit", default="500MB")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run counts")
    options = parser.parse_args()
    print("| file, MB | DuckDB, s | sqlslice, s | ratio | DuckDB peak, MB | sqlslice peak, MB |")
    print("|---:|---:|---:|---:|---:|---:|")
    for megabytes in (options.megabytes / 4, options.megabytes):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "clean.csv")
            in_new_process(write_file, path, megabytes)
            (own, own_peak), (ours, our_peak) = (
                min(in_new_process(read, reader, path, options.memory_limit) for _ in range(options.repeats))
                for reader in READERS
            )
            print(
                f"| {path.stat().st_size / 1e6:.0f} | {own:.2f} | {ours:.2f} | {ours / own:.2f} "
                f"| {own_peak:.0f} | {our_peak:.0f} |"
            )


if __name__ == "__main__":
    main()
