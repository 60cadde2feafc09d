"""Every option that more than one command takes, declared once. The library holds the defaults and checks."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from typing import Any

import click

from sqlslice.cli.command import Group
from sqlslice.cli.values import as_level, as_number, borders_by_column, for_all_or_each, items
from sqlslice.errors import OptionError
from sqlslice.measures.losses import LOSSES


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


database_argument = click.argument("db", help="A file made by `sqlslice find --db`.")
format_option = click.option(
    "--format",
    type=click.Choice(Format),
    default=Format.table,
    help="A table for people (the default); JSON or CSV for programs.",
)


def _value(names: str, metavar: str, help: str, parse: Callable[[str], object] = str) -> click.Option:
    return click.Option(names.split(), metavar=metavar, help=help, type=parse)


def _list(
    name: str, metavar: str, help: str, parse: Callable[[Sequence[str]], object] = items
) -> click.Option:
    """It may be repeated."""
    return click.Option(
        [name], metavar=metavar, help=help, multiple=True, callback=lambda _, __, lists: parse(lists)
    )


def _flag(name: str, help: str) -> click.Option:
    return click.Option([name], is_flag=True, help=help)


class ErrorSource(Group):
    title = "Errors"
    options = (
        _value("--error", "COL", "Per-row errors; higher is worse. A COL here may be a field or SQL too."),
        _value("--correct", "COL", "Per-row scores from 0 to 1, or booleans; higher is better."),
        _value("--label", "COL", "The true values."),
        _value("--prediction", "COL", "The model's predictions, or a probability per class: p_0,p_1,p_2."),
        _value("--loss", "NAME", f"{', '.join(LOSSES)}. Default: inferred."),
        _value("--positive", "VALUE", "The class that a probability or score is for. Default: inferred."),
        _value(
            "--threshold",
            "X",
            "A score from here up predicts the positive class. Default for probabilities: 0.5.",
            float,
        ),
        _list("--classes", "VALUES", "The order of the probabilities. Default: the sorted labels."),
        _value(
            "--baseline", "COL", "Another model's predictions, or its errors: find where this one is worse."
        ),
        _value("--weight", "COL", "How much each row counts."),
    )


class Loading(Group):
    title = "Rows and features"
    options = (
        _value("--filter", "SQL", "Use only the rows that meet this condition."),
        _list("--id", "COLS", "A unique key, for later deletes, upserts and new errors."),
        _value("--time", "COL", "When a row happened. With it, rows without a label wait for one."),
        _value(
            "--window", "LENGTH", "Each update drops the rows this far before the newest, such as '28 days'."
        ),
        _list("--features", "COLS", "The columns to slice on. Default: all others."),
        _list("--ignore", "COLS", "Columns not to slice on."),
        _list("--categorical", "COLS", "Number columns that hold unordered codes."),
        _list(
            "--bins",
            "N",
            "Bins for all columns, or COL=N for some. Default: 10.",
            partial(for_all_or_each, "bins", parse=as_number),
        ),
        _list(
            "--binning",
            "HOW",
            "quantile (the default) or width; or COL=width for some.",
            partial(for_all_or_each, "binning", parse=str),
        ),
        _list("--borders", "COL=LIST", "A column's own borders, as in age=18,30,65.", borders_by_column),
        _value("--group", "COL", "A column whose rows are not independent. Default: looked for."),
        _flag("--no-group", "Take the rows as independent."),
    )

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__(given)
        if self.pop("no_group", False):
            if "group" in self:
                raise OptionError("Got both --group and --no-group; expected at most one of them.")
            self["group"] = False


class Search(Group):
    title = "Search"
    options = (
        _value("-k --k", "N", "List at most this many slices. Default: 10; audit: 3 to 5 of each kind.", int),
        _value(
            "--alpha", "X", "Nearer to 1 lists smaller, worse slices. Default: 0.98; for faults 0.995.", float
        ),
        _value("--min-support", "N", "A slice's fewest rows, or a share below 1. Default: 0.01.", as_number),
        _value("--max-level", "N", "Predicates per slice; none or 0 for no limit. Default: 3.", as_level),
        _flag("--ranges/--no-ranges", "Join adjacent bins into ranges. Default: on."),
        _flag("--learn/--no-learn", "Learn borders, sets and calendar parts from the errors. Default: on."),
        _flag("--distinct/--no-distinct", "Leave out slices that repeat better ones. Default: on."),
        _value("--min-gain", "X", "Each predicate must raise the error by this share. Default: 0.05.", float),
        _value("--min-z", "X", "And by this many standard errors. Default: 4.", float),
        _value(
            "--min-novelty",
            "X",
            "The share of a slice's excess error that must lie outside better ones. Default: 0.5.",
            float,
        ),
        _flag("--keep-ties", "List slices that tie with the last, too."),
        _value("--max-candidates", "N", "The most slices to try at one level.", int),
        _flag("--reuse/--no-reuse", "Start from stored sums. Default: on."),
    )


class Reading(Group):
    title = "Reading"
    options = (
        _value("--table", "NAME", "The table to read from a DuckDB file or PostgreSQL URL."),
        _value("--query", "SQL", "A SELECT statement in place of a table."),
        _value("--sheet", "NAME", "The sheet of a workbook."),
        _value("--separator", "CHAR", "The character between fields, or tab."),
        _value("--decimal", "CHAR", "The decimal mark: a point or a comma."),
        _value("--date-order", "ORDER", "dmy, mdy or ymd, for dates such as 01/02/24."),
        _value("--header-line", "N", "The line with the column names, from 1.", int),
        _value("--encoding", "NAME", "The encoding of a text file, such as cp1252."),
    )


class Connection(Group):
    title = "Database"
    options = (
        _value("--schema", "NAME", "The schema for this model's tables. Default: sqlslice."),
        _value("--memory-limit", "SIZE", "DuckDB's memory limit, such as 2GB."),
        _value("--threads", "N", "How many threads to use. Default: one per core.", int),
        _value("--wait", "SECONDS", "How long to wait for a file that is in use. Default: 30.", float),
        _flag("--show-sql", "Print each statement to standard error."),
    )

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__(given)
        self.shows_sql = bool(self.pop("show_sql", False))
