"""The commands that read a database, and leave it as it is."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from sqlslice.cli import output
from sqlslice.cli.command import Command
from sqlslice.cli.gate import GATE_FAILED
from sqlslice.cli.options import Connection, ErrorSource, Format, Reading, database_argument, format_option
from sqlslice.cli.working import opened

if TYPE_CHECKING:
    from sqlslice.database import Database
    from sqlslice.measures.losses import Loss

run_option = click.option("--run", type=int, metavar="N", help="An earlier run; see `history`.")


def loss_since(database: "Database", runs: Iterable[int]) -> "Loss | None":
    """The loss of these runs. None if the first is of an earlier load, whose loss is not stored."""
    first = min(runs, default=None)
    return None if first is None else database.result(first).loss


@click.command(cls=Command)
@database_argument
@run_option
@format_option
def show(db: str, run: int | None, format: Format, connection: Connection) -> None:
    """Print the slices of the last search."""
    with opened(db, connection) as database:
        result = database.result(run)
    output.result(result, format)


@click.command(cls=Command)
@database_argument
@format_option
def history(db: str, format: Format, connection: Connection) -> None:
    """List all searches and updates."""
    with opened(db, connection) as database:
        runs = database.history()
        loss = loss_since(database, runs["run_id"])
    output.over_time(runs, format, "history", loss)


@click.command(cls=Command)
@database_argument
@click.option("--before", type=int, metavar="N", help="The first run. Default: the one before --after.")
@click.option("--after", type=int, metavar="N", help="The second run. Default: the last.")
@format_option
def diff(db: str, before: int | None, after: int | None, format: Format, connection: Connection) -> None:
    """Show which slices are new, no longer listed, better or worse between two runs."""
    with opened(db, connection) as database:
        changes = database.diff(before, after)
        loss = loss_since(database, [*changes["run_before"], *changes["run_after"]])
    output.over_time(changes, format, "diff", loss)


@click.command(cls=Command)
@database_argument
@click.argument("data", help="A holdout, next month, or another model.")
@click.option(
    "--max-lift",
    type=float,
    metavar="X",
    help="Exit with status 1 if a stored or new slice has a lift above X, or the mean error rose X times.",
)
@run_option
@format_option
def check(
    db: str,
    data: str,
    max_lift: float | None,
    run: int | None,
    format: Format,
    columns: ErrorSource,
    reading: Reading,
    connection: Connection,
) -> None:
    """Measure the stored slices on other data."""
    with opened(db, connection) as database:
        checked = database.check(data, run_id=run, max_lift=max_lift, **columns, **reading)
    output.check(checked, format)
    if not checked.passed:
        raise click.exceptions.Exit(GATE_FAILED)


@click.command(cls=Command)
@database_argument
@click.option("-o", "--output", "path", default="report.html", metavar="FILE", help="Default: report.html.")
@run_option
def report(db: str, path: str, run: int | None, connection: Connection) -> None:
    """Write one HTML file that shows the findings, and works offline."""
    from sqlslice.report import write_report

    with opened(db, connection) as database:
        written = write_report(database, path, run_id=run)
    output.tell(f"Wrote {written}", wrap=False)


@click.command(cls=Command)
@database_argument
@click.argument("query", help="Such as 'FROM sqlslice.top_slices' or 'SHOW TABLES FROM sqlslice'.")
@click.option("--write", is_flag=True, help="Let the query change the database.")
@format_option
def sql(db: str, query: str, write: bool, format: Format, connection: Connection) -> None:
    """Run a query in the database."""
    from sqlslice.cli.query import printable_rows

    with opened(db, connection, write) as database:
        rows = printable_rows(database, query)
    if rows.width or format is Format.json:
        output.frame(rows, format)
