"""The commands that train, find and buy: on their own, or with a person in charge."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sqlslice.cli.command import Command
from sqlslice.cli.options import Connection, Format, format_option
from sqlslice.cli.output import tell, tell_notes
from sqlslice.cli.working import watched
from sqlslice.display.text import count, counted, number, visible
from sqlslice.errors import OptionError

if TYPE_CHECKING:
    from sqlslice.loop import Loop

_demo_option = click.option("--demo", is_flag=True, help="Use a task on the shipped flights.")
_db_option = click.option("--db", metavar="FILE", help="The database. Default: beside the task file.")


@click.command(cls=Command)
@click.argument("task", required=False, help="A TOML task file.")
@_demo_option
@click.option("--write-task", metavar="FOLDER", help="With --demo: write its task and data there, and stop.")
@_db_option
@format_option
def loop(
    task: str | None,
    demo: bool,
    write_task: str | None,
    db: str | None,
    format: Format,
    connection: Connection,
) -> None:
    """Train, find slices, buy rows for them, and train again. A stopped loop resumes."""
    from sqlslice import connect
    from sqlslice.loop import Loop, read_task, write_demo

    if write_task is not None:
        if task is not None or not demo:
            raise OptionError("--write-task writes the demo's task. Give it with --demo, and no task file.")
        tell(f"Wrote the task and its data. Run it with: sqlslice loop {visible(write_demo(write_task))}")
        return
    with _task_file(task, demo) as path, watched(connection):
        plan = read_task(path)
        with connect(db or str(plan.database), **connection) as database:
            running = Loop(plan, database)
            _run(running)
            _show(running, format)
            tell(f"\n{visible(running.stopped)}")
    if demo:
        tell("To adapt this task to your data: sqlslice loop --demo --write-task FOLDER")


@click.command(cls=Command)
@click.argument(
    "task", required=False, metavar="[TASK|DB]", help="A .toml task file, or a sqlslice database."
)
@_demo_option
@_db_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8050,
    show_default=True,
    metavar="N",
    help="0 takes a free one.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Any but loopback needs a token.",
)
@click.option("--token", envvar="SQLSLICE_TOKEN", show_envvar=True, help="An access token.")
def dashboard(
    task: str | None,
    demo: bool,
    db: str | None,
    port: int,
    host: str,
    token: str | None,
    connection: Connection,
) -> None:
    """Serve the loop's four steps, or a database's slices and history, to a browser."""
    from sqlslice.dashboard import Dashboard

    # A service manager's stop then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _task_file(task, demo) as path:
        with watched(connection):
            served = Dashboard(path, db, host=host, port=port, token=token, **connection)
        with served, suppress(KeyboardInterrupt):
            print(f"The dashboard is at {served.url}{'?token=YOUR_TOKEN' if token else ''}", flush=True)
            tell("Press Ctrl-C to stop it.")
            served.serve()


@contextmanager
def _task_file(task: str | None, demo: bool) -> Iterator[Path]:
    if (task is None) != demo:
        raise OptionError("Expected either a task file or --demo. Give one of them.")
    if task is not None:
        yield Path(task)
        return
    from sqlslice.loop import write_demo

    with tempfile.TemporaryDirectory(prefix="sqlslice-demo-") as folder:
        yield write_demo(folder)


def _run(running: "Loop") -> None:
    tell_notes(running.notes)
    if running.round is not None:
        tell(f"Resuming at round {running.round}.")
    for step in running.steps():
        if step == "find":
            latest, found = running.rounds().row(-1, named=True), len(running.db.result().slices)
            tell(
                f"Round {latest['round']}: {count(latest['train_rows'])} training rows, "
                f"validation loss {number(latest['validation_loss'])}, {counted(found, 'slice')}."
            )
            tell_notes([] if found else running.db.result().notes)
        elif step == "buy":
            tell_notes(running.purchase((running.round or 0) + 1).notes)


def _show(running: "Loop", format: Format) -> None:
    from sqlslice.cli import formats

    if format is Format.json:
        fields: dict[str, Any] = {
            name: getattr(running, name) for name in ("loss", "spent", "stopped", "notes")
        }
        tables = {name: getattr(running, name)().to_dicts() for name in ("rounds", "slices", "purchases")}
        formats.write_object(fields | tables)
    elif format is Format.csv:
        formats.write_csv(running.rounds())
    else:
        _print_tables(running)


def _print_tables(running: "Loop") -> None:
    from rich.text import Text

    from sqlslice.cli import tables
    from sqlslice.loop.wording import change, money, trends

    def column(title: str, name: str, show: Any = number, **style: Any) -> tables.Column:
        return tables.Column(title, lambda row: show(row[name]), **style)

    def show(title: str, columns: list[tables.Column], rows: list[dict[str, Any]]) -> None:
        if rows:
            tables.print_parts("", Text(title, "bold"), "", tables.filled(columns, rows))

    rounds = running.rounds()
    by_round = [
        column("Round", "round", count),
        column("Rows", "train_rows", count, spare=1),
        *(column(part.title(), f"{part}_loss") for part in ("train", "validation", "test")),
        column("Gap", "test_gap"),
        column("Bought", "rows_bought", count),
        column("Cost", "cost", money),
        column("Spent", "spent", money, spare=2),
    ]
    title = (
        f"Mean {running.loss} loss by round (Gap: the worst slice's test loss, less that of all test rows)"
    )
    show(title, by_round, rounds.to_dicts())
    last = len(rounds) - 1
    by_slice = [
        tables.Column("Slice", lambda row: row["description"], words=True),
        column("Found", "found_in", count, spare=last + 2),
        column("Rows", "test_rows", count, spare=last + 1),
        *(column(f"Round {n}", f"loss_{n}", spare=n if n < last else 0) for n in rounds["round"]),
        column("Change", "change", change),
    ]
    show("Test loss of each slice found so far", by_slice, trends(running.slices(), "test"))
    by_source = [
        column("Round", "round", count),
        column("Source", "source", str, words=True),
        column("Price", "price", money),
        column("Drawn", "drawn", count),
        column("Added", "added", count),
        column("Cost", "cost", money),
    ]
    show("Purchases", by_source, [row for row in running.purchases().to_dicts() if row["drawn"]])
