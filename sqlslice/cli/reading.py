"""The commands that read a database, and leave it as it is."""

from typing import Annotated

import typer

from sqlslice.cli import output
from sqlslice.cli.options import (
    Connection,
    DatabaseArgument,
    ErrorSource,
    Format,
    FormatOption,
    Reading,
    RunOption,
)
from sqlslice.cli.working import opened

CHECK_FAILED = 1


def show(
    db: DatabaseArgument,
    run: RunOption = None,
    format: FormatOption = Format.table,
    *,
    connection: Connection,
) -> None:
    """Print the slices of the last search."""
    with opened(db, connection) as database:
        result = database.result(run)
    output.result(result, format)


def history(db: DatabaseArgument, format: FormatOption = Format.table, *, connection: Connection) -> None:
    """List all searches and updates."""
    with opened(db, connection) as database:
        runs = database.history()
    output.frame(runs, format, "history")


def diff(
    db: DatabaseArgument,
    before: Annotated[
        int | None, typer.Option(metavar="N", help="The first run. Default: the one before --after.")
    ] = None,
    after: Annotated[int | None, typer.Option(metavar="N", help="The second run. Default: the last.")] = None,
    format: FormatOption = Format.table,
    *,
    connection: Connection,
) -> None:
    """Show which slices are new, gone, better or worse between two runs."""
    with opened(db, connection) as database:
        changes = database.diff(before, after)
    output.frame(changes, format, "diff")


def check(
    db: DatabaseArgument,
    data: Annotated[str, typer.Argument(metavar="DATA", help="A holdout, next month, or another model.")],
    max_lift: Annotated[
        float | None, typer.Option(metavar="X", help="Exit with status 1 if a slice's lift is above this.")
    ] = None,
    run: RunOption = None,
    format: FormatOption = Format.table,
    *,
    columns: ErrorSource,
    reading: Reading,
    connection: Connection,
) -> None:
    """Measure the stored slices on other data."""
    with opened(db, connection) as database:
        checked = database.check(data, run_id=run, max_lift=max_lift, **columns, **reading)
    output.check(checked, format)
    if not checked.passed:
        raise typer.Exit(CHECK_FAILED)


def report(
    db: DatabaseArgument,
    path: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="Where to write.")
    ] = "report.html",
    run: RunOption = None,
    *,
    connection: Connection,
) -> None:
    """Write one HTML file that shows the findings, and works offline."""
    from sqlslice.report import write_report

    with opened(db, connection) as database:
        written = write_report(database, path, run_id=run)
    output.tell(f"Wrote {written}", wrap=False)


def sql(
    db: DatabaseArgument,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Such as 'FROM sqlslice.top_slices'.")],
    write: Annotated[bool, typer.Option("--write", help="Let the query change the database.")] = False,
    format: FormatOption = Format.table,
    *,
    connection: Connection,
) -> None:
    """Run a query in the database."""
    from sqlslice.cli.query import printable_rows

    with opened(db, connection, write) as database:
        rows = printable_rows(database.session, query)
    if rows.width or format is Format.json:
        output.frame(rows, format, "rows")
