"""The dashboard: a changed search control through the server, against `db.find` with reuse.

python -m benchmarks.dashboard --data FOLDER
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.tables import Table, duration, print_machine, ratio
from benchmarks.harness.timing import timed
from sqlslice.dashboard.worker import IDLE_SECONDS
from sqlslice.loop import Loop

START = {"alpha": 0.98, "k": 10, "max_level": 3, "min_support": 0.01}
CHANGES = [
    ("k", 15),
    ("alpha", 0.95),
    ("min_support", 0.02),
    ("max_level", 2),
    ("max_level", 3),
    ("alpha", 0.99),
]
TASK = """
target = "error"
train = "few.parquet"
validation = "all.parquet"
test = "few.parquet"
sources = [{ name = "few", data = "few.parquet" }]
"""
COMMAND = [sys.executable, "-c", "from sqlslice.cli import main; main()", "dashboard", "--port", "0"]
fetch = build_opener(ProxyHandler({})).open


def prepare(data, folder, rows):
    """A loop's database in which all flights are searched."""
    flights = pl.read_parquet(data / "scored" / "flights.parquet", n_rows=rows)
    flights.write_parquet(folder / "all.parquet")
    flights.gather_every(20).write_parquet(folder / "few.parquet")
    (folder / "task.toml").write_text(TASK)
    with Loop(folder / "task.toml") as loop:
        loop.train()
        loop.find(**START)


@contextmanager
def served(*arguments):
    """A function that changes the controls as the page does, and returns when the new list has arrived."""
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            url = server.stdout.readline().decode().split()[-1]
            layout = json.load(fetch(f"{url}_dash-layout"))["props"]["children"]
            stores = [
                {"id": part["props"]["id"], "property": "data"} for part in layout if part["type"] == "Store"
            ]
            callbacks = json.load(fetch(f"{url}_dash-dependencies"))
            [search] = [each for each in callbacks if each["inputs"][0]["id"] == "search"]
            yield lambda options: _post(url, search, stores, options)
        finally:
            server.terminate()


def _post(url, callback, stores, options):
    body = {
        "output": callback["output"],
        "outputs": [],
        "inputs": [each | {"value": options.get(each["id"])} for each in callback["inputs"]],
        "state": [{"id": "address", "property": "hash", "value": "#find"}, stores],
        "changedPropIds": ["k.value"],
    }
    headers = {"Content-Type": "application/json"}
    with fetch(Request(f"{url}_dash-update-component", json.dumps(body).encode(), headers)) as response:
        answer = response.read().decode()
    if '"failure"' in answer or '"working"' in answer or '"slices"' not in answer:
        raise SystemExit(f"The dashboard sent no new list: {answer[:500]}")


def measure(folder):
    """For each change, the seconds of each way. Each way has its own copy of the database."""
    files = [
        str(shutil.copy(folder / "task.duckdb", folder / f"copy_{number}.duckdb")) for number in range(3)
    ]
    with ExitStack() as stack:
        db = stack.enter_context(sqlslice.connect(files[0]))
        ways = [
            lambda options: db.find(**options),
            stack.enter_context(served(files[1])),
            stack.enter_context(served(str(folder / "task.toml"), "--db", files[2])),
        ]
        options, seconds = dict(START), []
        for name, value in [("k", 10), *CHANGES]:  # the first warms up
            options[name] = value
            seconds.append([_after_a_pause(way, options) for way in ways])
    return seconds[1:]


def _after_a_pause(way, options):
    """As with a person at the controls, the dashboard has let go of the file by then."""
    time.sleep(2 * IDLE_SECONDS)
    return timed(way, options)[0]


def main():
    parser = Parser(__doc__)
    parser.data()
    parser.option("--repeats", 3, "runs of which the median counts", type=int)
    parser.option("--rows", None, "use only the first rows", type=int)
    args = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        prepare(args.data, Path(folder), args.rows)
        runs = [measure(Path(folder)) for _ in range(args.repeats)]
    medians = [
        [statistics.median(way) for way in zip(*change, strict=True)] for change in zip(*runs, strict=True)
    ]
    lines = [(f"{name} = {value}", *seconds) for (name, value), seconds in zip(CHANGES, medians, strict=True)]
    table = Table(
        "A changed control on flights; the target is at most 1.2×.",
        *("change", "db.find", "dashboard of a database", "ratio", "dashboard of a task", "ratio"),
    )
    for change, direct, plain, task in [*lines, ("all", *map(sum, zip(*medians, strict=True)))]:
        table.row(
            change,
            duration(direct),
            duration(plain),
            ratio(plain, direct),
            duration(task),
            ratio(task, direct),
        )


if __name__ == "__main__":
    main()
