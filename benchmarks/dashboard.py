"""The dashboard: a search against `db.find` with reuse, and breakdowns and heat maps against bare SQL.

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
from functools import partial
from pathlib import Path
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import duckdb
import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.tables import Table, duration, print_machine, ratio
from benchmarks.harness.timing import timed
from sqlslice.dashboard.page import POLL_MILLISECONDS
from sqlslice.dashboard.selection import Selection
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
# The bare SQL of each column's bins.
GROUPS = {"shop": "shop", "region": "region", "age": "age // 7", "income": "floor(income * 10)"}
BREAKDOWNS = [("shop",), ("income",), ("shop", "region"), ("age", "income")]
TASK = """
target = "error"
train = "few.parquet"
validation = "all.parquet"
test = "few.parquet"
sources = [{ name = "few", data = "few.parquet" }]
"""
COMMAND = [sys.executable, "-c", "from sqlslice.cli import main; main()", "dashboard", "--port", "0"]
fetch = build_opener(ProxyHandler({}), HTTPCookieProcessor()).open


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
    """A function that calls back as the page does, and returns when a part of the page has arrived."""
    with subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            url = fetch(server.stdout.readline().decode().split()[-1]).url
            layout = json.load(fetch(f"{url}_dash-layout"))["props"]["children"]
            ids = [part["props"]["id"] for part in layout if part["type"] == "Store"]
            stores = [{"id": each, "property": "data"} for each in ids if isinstance(each, dict)]
            yield partial(_until_shown, url, json.load(fetch(f"{url}_dash-dependencies")), stores)
        finally:
            server.terminate()


def _until_shown(url, callbacks, stores, cause, part, values):
    """`cause` is the id of the control that was used, and `values` has those of all controls by their ids."""

    def filled(dependencies):
        return [
            stores if "ALL" in each["id"] else each | {"value": values.get(each["id"], "")}
            for each in dependencies
        ]

    while True:
        [callback] = [each for each in callbacks if any(own["id"] == cause for own in each["inputs"])]
        body = {"output": callback["output"], "outputs": [], "changedPropIds": [f"{cause}.value"]}
        body |= {name: filled(callback[name]) for name in ("inputs", "state")}
        headers = {"Content-Type": "application/json"}
        with fetch(Request(f"{url}_dash-update-component", json.dumps(body).encode(), headers)) as response:
            updates = json.load(response)["sideUpdate"]["updates"]["data"]
        sent = dict(change for update in updates for change in update["changes"])
        if failures := sent["failures"]["children"]:
            raise SystemExit(f"The dashboard failed: {failures}")
        if not sent["status"]["children"] and "children" in sent[part]:
            return
        time.sleep(POLL_MILLISECONDS / 1000)
        cause = "poll"


def _search(ask, options):
    ask("search", "slices", {"address": "#find"} | {name: str(value) for name, value in options.items()})


def measure(folder):
    """For each change, the seconds of each way. Each way has its own copy of the database."""
    files = [
        str(shutil.copy(folder / "task.duckdb", folder / f"copy_{number}.duckdb")) for number in range(3)
    ]
    with ExitStack() as stack:
        db = stack.enter_context(sqlslice.connect(files[0]))
        ways = [
            lambda options: db.find(**options),
            partial(_search, stack.enter_context(served(files[1]))),
            partial(_search, stack.enter_context(served(str(folder / "task.toml"), "--db", files[2]))),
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


def breakdowns(folder, rows, repeats):
    generator, path = np.random.default_rng(0), folder / "generated.duckdb"
    data = pl.DataFrame(
        {
            "shop": generator.choice([f"shop {number}" for number in range(20)], rows),
            "region": generator.choice(list("abcdefgh"), rows),
            "age": generator.integers(18, 88, rows),
            "income": generator.random(rows),
            "p": generator.normal(50, 10, rows),
        }
    ).with_columns(y=pl.col("p") + generator.normal(0, 1, rows))
    with sqlslice.connect(path) as db:
        db.load(data, label="y", prediction="p")
        db.find()
    table = Table(
        f"Breakdowns and heat maps of {rows:,} rows; the target is twice the bare SQL plus 0.2 s.",
        *("by", "bare SQL", "dashboard", "target"),
    )
    with duckdb.connect(shutil.copy(path, folder / "bare.duckdb")) as bare, served(str(path)) as ask:
        for names in BREAKDOWNS:
            keys = ", ".join(GROUPS[name] for name in names)
            query = f"SELECT {keys}, count(*), avg(pow(y - p, 2)) FROM sqlslice.data GROUP BY ALL"
            values = {"address": Selection().address, **dict(zip(("by", "across"), names, strict=False))}
            direct, shown = (
                statistics.median(_after_a_pause(way, argument) for _ in range(repeats))
                for way, argument in (
                    (lambda query: bare.execute(query).fetchall(), query),
                    (partial(ask, "across", "breakdown"), values),
                )
            )
            table.row(" and ".join(names), *map(duration, (direct, shown, 2 * direct + 0.2)))


def main():
    parser = Parser(__doc__)
    parser.data()
    parser.option("--repeats", 3, "runs of which the median counts", type=int)
    parser.option("--rows", None, "use only the first rows", type=int)
    args = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        breakdowns(Path(folder), args.rows or 1_000_000, args.repeats)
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
