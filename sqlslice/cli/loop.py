"""The commands that train, find and buy: on their own, or with a person in charge."""

import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from sqlslice.cli.command import Command
from sqlslice.cli.options import Connection, Format, format_option
from sqlslice.cli.output import tell
from sqlslice.cli.working import progress_shown, statements_shown, watched
from sqlslice.display.text import visible
from sqlslice.errors import OptionError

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
