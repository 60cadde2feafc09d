"""The commands that watch a model over time."""

import click

from sqlslice.cli import output
from sqlslice.cli.command import Command
from sqlslice.cli.options import Connection, Format, database_argument, format_option
from sqlslice.cli.reading import run_option
from sqlslice.cli.searching import attach_spark, spark_option
from sqlslice.cli.working import opened


@click.command(cls=Command)
@database_argument
@click.argument("name", help="What you call the slice.")
@click.argument("where", required=False, help='A SQL condition, such as "store = 17".')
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
    output.frame(figures, format, "trend")
