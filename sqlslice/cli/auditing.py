"""The commands that look at data or a database and store nothing: audit and measure."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

import sqlslice
from sqlslice.cli import output
from sqlslice.cli.command import Command
from sqlslice.cli.gate import gate
from sqlslice.cli.options import Connection, ErrorSource, Format, Loading, Reading, Search, format_option
from sqlslice.cli.searching import (
    ERROR_OPTIONS,
    attach_spark,
    limits,
    spark_frame,
    spark_option,
    stored_database,
)
from sqlslice.cli.values import items
from sqlslice.cli.working import opened, watched
from sqlslice.display.audit import KINDS, checked_kinds
from sqlslice.errors import OptionError, option_name

_data_argument = click.argument(
    "data", required=False, help="A file, glob, folder or PostgreSQL URL. Or a database made with --db."
)


@click.command(cls=Command)
@_data_argument
@click.option(
    "--fail-on",
    multiple=True,
    metavar="KINDS",
    help=f"Exit with status 1 on a finding of these kinds: {', '.join(KINDS)}. fault means the first three.",
)
@click.option("-o", "--output", "page", metavar="FILE", help="Also write an HTML report to this file.")
@format_option
@spark_option
def audit(
    data: str | None,
    fail_on: tuple[str, ...],
    page: str | None,
    format: Format,
    spark: str | None,
    columns: ErrorSource,
    loading: Loading,
    search: Search,
    reading: Reading,
    connection: Connection,
) -> None:
    """Say where a model is wrong, and where its rows are merely hard."""
    kinds = items(fail_on)
    if fail_on:
        checked_kinds(kinds)
    search.pop("reuse", None)  # an audit always starts afresh
    instead = None
    if page is not None:
        from sqlslice.report import write_audit

        instead = partial(write_audit, path=page)
    audited = _look("audit", data, spark, columns | search, loading | reading, connection, instead)
    failing = audited.failing(kinds)["rank"].to_list() if fail_on else []
    output.audit(audited, format)
    if page is not None:
        output.tell(f"Wrote {page}", wrap=False)
    if fail_on:
        gate(kinds, [f"finding {rank}" for rank in failing])


@click.command(cls=Command)
@_data_argument
@click.option(
    "--by", multiple=True, metavar="COLS", help="A row for each combination of these columns' values."
)
@click.option(
    "--where", multiple=True, metavar="CONDITION", help="A row for this SQL condition; may be repeated."
)
@format_option
@spark_option
def measure(
    data: str | None,
    by: tuple[str, ...],
    where: tuple[str, ...],
    format: Format,
    spark: str | None,
    columns: ErrorSource,
    loading: Loading,
    reading: Reading,
    connection: Connection,
) -> None:
    """Compare groups that you name, by accuracy, recall, bias and the like."""
    from sqlslice.measuring import Measured, measure_data, measure_source

    def with_notes(source: object, **options: Any) -> Measured:
        if isinstance(source, sqlslice.Database):
            return measure_source(source.source(**options), items(by), where)
        return measure_data(source, items(by), where, **options)

    output.measured(_look("measure", data, spark, columns, loading | reading, connection, with_notes), format)


def _look(
    name: str,
    data: str | None,
    spark: str | None,
    options: dict[str, Any],
    loading: dict[str, Any],
    connection: Connection,
    instead: Callable[..., Any] | None = None,
) -> Any:
    """Call the function or the method of this name, or `instead` with the data or the database.

    With a table or a query, a DuckDB file is data.
    """
    if data is None and not (spark and "table" in loading):
        raise OptionError(
            f"No data was given. Try `sqlslice {name} FILE --label COLUMN --prediction COLUMN`."
        )
    if (stored := stored_database(data, None)) and not loading.keys() & {"table", "query"}:
        if loading:
            raise OptionError(
                f"{option_name(next(iter(loading)))} applies when data is loaded, and {stored} holds its "
                "rows already. Leave it out, or give the data itself."
            )
        with opened(stored, connection) as database:
            attach_spark(spark)
            return (instead or getattr(sqlslice.Database, name))(database, **options)
    if not options.keys() & {"error", "correct", "label", "prediction"}:
        raise OptionError(f"Got no columns to take the errors from. Give {ERROR_OPTIONS}.")
    source = data if spark is None else spark_frame(spark, data, loading, connection)
    with watched(connection):
        return (instead or getattr(sqlslice, name))(source, **options, **loading, **limits(connection))
