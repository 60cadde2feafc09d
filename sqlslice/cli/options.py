"""Every option that more than one command takes, declared once. The library holds the defaults and checks."""

from enum import StrEnum
from functools import partial
from typing import Annotated, Any

import typer

from sqlslice.cli.groups import Group, as_number, borders_by_column, for_all_or_each, items


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def _option(panel: str, help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


_errors, _features, _search, _reading, _database, _spark = (
    partial(_option, panel) for panel in ("Errors", "Features", "Search", "Reading", "Database", "Spark")
)
Text = str | None
Texts = list[str] | None

DatabaseArgument = Annotated[str, typer.Argument(metavar="DB", help="A file made by `sqlslice find --db`.")]
FormatOption = Annotated[
    Format, typer.Option("--format", help="A table for people; JSON or CSV for programs.")
]
RunOption = Annotated[int | None, typer.Option("--run", metavar="N", help="An earlier run; see `history`.")]


class ErrorSource(Group):
    error: Annotated[Text, _errors("The column of per-row errors.", "COL")]
    label: Annotated[Text, _errors("The column of true values.", "COL")]
    prediction: Annotated[Text, _errors("The column of the model's predictions.", "COL")]
    loss: Annotated[
        Text,
        _errors(
            "zero-one, log, squared, absolute, false-positive or false-negative. Default: inferred.", "NAME"
        ),
    ]
    positive: Annotated[Text, _errors("The class that a probability is for. Default: the larger.", "VALUE")]
    threshold: Annotated[float | None, _errors("Where a probability becomes that class. Default: 0.5.", "P")]


class Loading(Group):
    filter: Annotated[Text, _errors("Use only the rows that meet this condition.", "SQL")]
    id: Annotated[Text, _features("A unique key, for later deletes and new errors.", "COL", "--id")]
    features: Annotated[Texts, _features("The columns to slice on. Default: all others.", "COLS")]
    ignore: Annotated[Texts, _features("Columns not to slice on.", "COLS")]
    categorical: Annotated[Texts, _features("Number columns that hold unordered codes.", "COLS")]
    bins: Annotated[Texts, _features("Bins for all columns, or COL=N for some. Default: 10.", "N")]
    binning: Annotated[Texts, _features("quantile (the default) or width; or COL=width for some.", "HOW")]
    borders: Annotated[Texts, _features("A column's own borders, as in age=18,30,65.", "COL=LIST")]

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__(given)
        for name in ("features", "ignore", "categorical"):
            self.translate(name, items)
        self.translate("bins", lambda lists: for_all_or_each("bins", lists, as_number))
        self.translate("binning", lambda lists: for_all_or_each("binning", lists, str))
        self.translate("borders", borders_by_column)


class Search(Group):
    k: Annotated[int | None, _search("List at most this many slices. Default: 10.", "N", "-k", "--k")]
    alpha: Annotated[float | None, _search("The weight of error against size, up to 1. Default: 0.98.", "X")]
    min_support: Annotated[
        Text, _search("The fewest rows of a slice, or a share below 1. Default: 0.01.", "N")
    ]
    max_level: Annotated[Text, _search("Predicates per slice; none or 0 for no limit. Default: 3.", "N")]
    ranges: Annotated[
        bool | None, _search("Join adjacent bins into ranges. Default: on.", None, "--ranges/--no-ranges")
    ]
    distinct: Annotated[
        bool | None,
        _search("Leave out echoes of better slices. Default: on.", None, "--distinct/--no-distinct"),
    ]
    min_gain: Annotated[float | None, _search("The least share that a predicate adds. Default: 0.05.", "X")]
    min_z: Annotated[float | None, _search("The same, in standard errors. Default: 4.", "X")]
    min_novelty: Annotated[float | None, _search("The least new share of excess error. Default: 0.5.", "X")]
    keep_ties: Annotated[
        bool | None, _search("List slices that tie with the last, too.", None, "--keep-ties")
    ]
    max_candidates: Annotated[int | None, _search("Refuse a level with more candidates than this.", "N")]
    reuse: Annotated[bool | None, _search("Start from stored sums. Default: on.", None, "--reuse/--no-reuse")]

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__(given)
        self.translate("min_support", as_number)
        self.translate("max_level", lambda text: None if text.lower() in ("none", "0") else as_number(text))


class Reading(Group):
    table: Annotated[Text, _reading("The table to read from a DuckDB file or PostgreSQL URL.", "NAME")]
    query: Annotated[Text, _reading("A SELECT statement in place of a table.", "SQL")]
    sheet: Annotated[Text, _reading("The sheet of a workbook.", "NAME")]
    separator: Annotated[Text, _reading("The character between fields, or tab.", "CHAR")]
    decimal: Annotated[Text, _reading("The decimal mark: a point or a comma.", "CHAR")]
    date_order: Annotated[Text, _reading("dmy, mdy or ymd, for dates such as 01/02/24.", "ORDER")]
    header_line: Annotated[int | None, _reading("The line with the column names, from 1.", "N")]
    encoding: Annotated[Text, _reading("The encoding of a text file, such as cp1252.", "NAME")]


SparkOption = Annotated[Text, _spark("A master such as 'local[2]', or an sc:// address.", "ADDRESS")]
StorageOption = Annotated[Text, _spark("The folder or URI in which Spark keeps the rows.", "URI")]


class Connection(Group):
    schema: Annotated[Text, _database("The schema for this model's tables. Default: sqlslice.", "NAME")]
    memory_limit: Annotated[Text, _database("DuckDB's memory limit, such as 2GB.", "SIZE")]
    threads: Annotated[int | None, _database("How many threads to use. Default: one per core.", "N")]
    show_sql: Annotated[bool | None, _database("Print each statement to standard error.", None, "--show-sql")]

    def __init__(self, given: dict[str, Any]) -> None:
        super().__init__(given)
        self.shows_sql = bool(self.pop("show_sql", False))
