"""The commands that train, find and buy: on their own, or with a person in charge."""

import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from sqlslice.cli.command import Command
from sqlslice.cli.options import Connection, ErrorSource, Format, Loading, Reading, format_option
from sqlslice.cli.output import tell
from sqlslice.cli.working import progress_shown, statements_shown, watched
from sqlslice.display.text import visible
from sqlslice.errors import OptionError

_demo_option = click.option("--demo", is_flag=True, help="Use a task on the shipped flights.")


@click.command(cls=Command)
@click.argument("task", required=False, help="A TOML task file.")
@_demo_option
@click.option("--write-task", metavar="FOLDER", help="With --demo: write its task and data there, and stop.")
@click.option("--db", metavar="FILE", help="The database. Default: beside the task file.")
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
    from sqlslice.cli import loop_output
    from sqlslice.loop import Loop, read_task, write_demo

    if write_task is not None:
        if task is not None or not demo:
            raise OptionError("--write-task writes the demo's task. Give it with --demo, and no task file.")
        tell(f"Wrote the task and its data. Run it with: sqlslice loop {visible(write_demo(write_task))}")
        return
    with _task_file(task, demo) as path, statements_shown(connection):
        plan = read_task(path)
        with connect(db or str(plan.database), **connection) as database:
            with progress_shown(connection):
                running = Loop(plan, database)
            loop_output.run_with_progress(running, format, connection)
            loop_output.outcome(running, format)
            tell(f"\n{visible(running.stopped)}")
    if demo:
        tell("To adapt this task to your data: sqlslice loop --demo --write-task FOLDER")


@click.command(cls=Command)
@click.argument(
    "task",
    required=False,
    metavar="[DATA|DB|TASK]",
    help="Data with its columns named, a sqlslice database, or a .toml task file.",
)
@_demo_option
@click.option("--db", metavar="FILE", help="The database. Default: in memory for data, beside a task file.")
@click.option("--replace", is_flag=True, help="With data: start over if --db holds some already.")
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
    help="Where to listen.",
)
@click.option("--token", help="The access token. Default: SQLSLICE_TOKEN, or else a random one.")
def dashboard(
    task: str | None,
    demo: bool,
    db: str | None,
    replace: bool,
    port: int,
    host: str,
    token: str | None,
    columns: ErrorSource,
    loading: Loading,
    reading: Reading,
    connection: Connection,
) -> None:
    """Explore a model's errors, or go round the loop, in a browser."""
    from sqlslice.dashboard import Dashboard

    # A service manager's stop then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Click would take an empty variable for none, where its user meant to set a token.
    token = os.environ.get("SQLSLICE_TOKEN") if token is None else token
    options: dict[str, Any] = columns | loading | reading | ({"replace": True} if replace else {})
    with _task_file(task, demo) as path:
        with watched(connection):
            served = Dashboard(path, db, host=host, port=port, token=token, **connection, **options)
        with served, suppress(KeyboardInterrupt):
            tell("Press Ctrl-C to stop the dashboard.")
            served.serve()


@contextmanager
def _task_file(task: str | None, demo: bool) -> Iterator[str | Path]:
    if (task is None) != demo:
        raise OptionError("Expected either a file or --demo. Give one of them.")
    if task is not None:
        yield task
        return
    from sqlslice.loop import write_demo

    with tempfile.TemporaryDirectory(prefix="sqlslice-demo-") as folder:
        yield write_demo(folder)
