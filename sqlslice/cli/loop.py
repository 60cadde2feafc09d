"""The commands that train, find and buy: on their own, or with a person in charge."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sqlslice.cli.options import Connection, Format, FormatOption
from sqlslice.cli.output import tell
from sqlslice.cli.working import watched
from sqlslice.display.text import count, counted, number, visible
from sqlslice.errors import OptionError

if TYPE_CHECKING:
    from sqlslice.loop import Loop

DemoOption = Annotated[bool, typer.Option("--demo", help="Use a task on the shipped flights.")]
DbOption = Annotated[
    str | None, typer.Option("--db", metavar="FILE", help="The database. Default: beside the task file.")
]


def loop(
    task: Annotated[str | None, typer.Argument(metavar="TASK", help="A TOML task file.")] = None,
    demo: DemoOption = False,
    write_task: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="With --demo: write its task file and data there, and stop."),
    ] = None,
    db: DbOption = None,
    format: FormatOption = Format.table,
    *,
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


def dashboard(
    task: Annotated[
        str | None, typer.Argument(metavar="TASK|DB", help="A .toml task file, or any sqlslice database.")
    ] = None,
    demo: DemoOption = False,
    db: DbOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8050,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="SQLSLICE_TOKEN", metavar="TEXT", help="An access token.")
    ] = None,
    *,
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
    _notes(running.notes)
    if running.round is not None:
        tell(f"Resuming at round {running.round}.")
    for step in running.steps():
        if step == "find":
            latest, found = running.rounds().row(-1, named=True), len(running.db.result().slices)
            tell(
                f"Round {latest['round']}: {count(latest['train_rows'])} training rows, "
                f"validation loss {number(latest['validation_loss'])}, {counted(found, 'slice')}."
            )
            _notes([] if found else running.db.result().notes)
        elif step == "buy":
            _notes(running.purchase((running.round or 0) + 1).notes)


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


def _notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"Note: {visible(note)}")
