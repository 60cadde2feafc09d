"""The commands that watch a model over time."""

from typing import Any

import click

from sqlslice.cli import output
from sqlslice.cli.command import Command
from sqlslice.cli.gate import gate
from sqlslice.cli.options import Connection, Format, database_argument, format_option
from sqlslice.cli.reading import loss_since, run_option
from sqlslice.cli.searching import attach_spark, spark_option
from sqlslice.cli.values import as_level, as_number, items
from sqlslice.cli.working import opened
from sqlslice.display.text import visible


@click.command(cls=Command)
@database_argument
@click.option("--since", metavar="DAY", help="The first day of the later period, such as 2024-05-20.")
@click.option("--period", metavar="LENGTH", help="The length of both. Default without --since: '7 days'.")
@click.option(
    "-k", "--k", type=int, default=10, metavar="N", help="List at most this many slices. Default: 10."
)
@click.option("--min-support", type=as_number, metavar="N", help="A slice's fewest rows in both periods.")
@click.option(
    "--max-level", type=as_level, default="auto", metavar="N", help="Predicates per slice. Default: 3."
)
@click.option(
    "--fail-on",
    multiple=True,
    metavar="CAUSES",
    help="Exit with status 1 on a confirmed change: rate (a slice got worse) or mix (it grew or shrank).",
)
@format_option
@spark_option
def changes(
    db: str,
    fail_on: tuple[str, ...],
    format: Format,
    spark: str | None,
    connection: Connection,
    **options: Any,
) -> None:
    """Find the slices that raised the error from one period to the next."""
    from sqlslice.compare.changes import CAUSES
    from sqlslice.options.checks import expect

    causes = items(fail_on)
    for cause in causes:
        expect("fail_on", cause, cause in CAUSES, " or ".join(map(repr, CAUSES)))
    with opened(db, connection) as database:
        attach_spark(spark)
        found = database.changes(**options)
    output.changes(found, format)
    if causes:
        confirmed = found.slices.filter("significant").to_dicts()
        gate(causes, [visible(row["description"]) for row in confirmed if row["cause"] in causes])


@click.command(cls=Command)
@database_argument
@click.argument("name", help="What you call the slice.")
@click.option("--where", metavar="SQL", help='A SQL condition, such as "store = 17".')
@click.option("--remove", is_flag=True, help="Stop tracking the slice, and drop its figures.")
@spark_option
def keep(
    db: str, name: str, where: str | None, remove: bool, spark: str | None, connection: Connection
) -> None:
    """Track a slice of your own with every update."""
    with opened(db, connection, write=True) as database:
        attach_spark(spark)
        database.keep(name, where, remove=remove)
    output.tell(f"{name!r} is no longer kept." if remove else f"{name!r} is kept; diff and trend show it.")


@click.command(cls=Command)
@database_argument
@click.option("--by", metavar="STEP", help="day or run. Default: day, if the data was loaded with --time.")
@run_option
@format_option
@spark_option
def trend(
    db: str, by: str | None, run: int | None, format: Format, spark: str | None, connection: Connection
) -> None:
    """Show since when each finding is listed, and its error over time."""
    with opened(db, connection) as database:
        attach_spark(spark)
        figures = database.trend(by, run_id=run)
        loss = loss_since(database, figures["run_id"]) if "run_id" in figures else database.dataset().loss
    output.over_time(figures, format, "trend", loss)
