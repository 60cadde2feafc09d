"""Tables for a terminal. Every cell is plain text, so nothing in it is read as markup."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sqlslice.cli.formats import flattened
from sqlslice.cli.output import tell
from sqlslice.compare import Check
from sqlslice.display.slices import LEGEND, UNCONFIRMED, by_confidence, headline
from sqlslice.display.text import chance, count, counted, number, times, visible
from sqlslice.result import Result

SHOWN_ROWS = 1000
_GAP = 2
_ASCII = str.maketrans("─–×→", "--x>")
_ROOM_FOR_WORDS = 32
_UNLIMITED = 100_000
_CHANGE_STYLES = {"new": "bold red", "worse": "red", "better": "green", "gone": "green", "same": "dim"}

Row = dict[str, Any]


class Column(NamedTuple):
    title: str
    cell: Callable[[Row], str | Text]
    words: bool = False  # aligned left, and may wrap
    spare: int = 0  # if not 0, it is left out of a narrow table; the highest goes first


def result(found: Result) -> None:
    print_parts(Text(headline(found), "bold"))
    confirmed, unconfirmed = by_confidence(found)
    if not (slices := confirmed + unconfirmed):
        return
    columns = [
        Column("#", lambda row: str(row["rank"])),
        Column("Slice", lambda row: row["description"], words=True),
        Column("Rows", lambda row: count(row["size"])),
        Column("Error", lambda row: number(row["error_mean"])),
        Column("Interval", lambda row: f"{number(row['ci_low'])} – {number(row['ci_high'])}", spare=3),
        Column("Score", lambda row: number(row["score"]), spare=1),
        Column("p-value", lambda row: chance(row["p_value"]), spare=2),
        Column("Lift", lambda row: Text(times(row["lift"]), "bold red" if row["significant"] else "")),
        Column(
            "Without", lambda row: Text(" ".join(times(p["lift_without"]) for p in row["predicates"]), "dim")
        ),
    ]
    stacked = sum(_widths(columns, slices)) > _width()
    lines = [[*_stack(row)] if stacked else [row] for row in slices]
    columns = _fitting(columns, [line for group in lines for line in group])
    table = _table(columns)
    for place, group in enumerate(lines):
        if place and (stacked or place == len(confirmed)):
            table.add_row()
        if place == len(confirmed):
            table.add_row("", Text(UNCONFIRMED, "italic yellow"))
        for line in group:
            table.add_row(*_cells(columns, line))
    print_parts("", table, "", Text(LEGEND, "dim"))


def _stack(row: Row) -> list[Row]:
    """A line for each predicate, of which the first has the slice's figures."""
    return [
        row
        | {"description": "AND " * bool(place) + predicate["description"], "predicates": [predicate]}
        | ({"only": ("Slice", "Without")} if place else {})
        for place, predicate in enumerate(row["predicates"])
    ]


def history(runs: pl.DataFrame) -> None:
    def changes(run: Row) -> str:
        signs = {"inserted": "+", "deleted": "-", "rescored": "~"}
        return " ".join(f"{sign}{run[name]:,}" for name, sign in signs.items() if run[name])

    columns = [
        Column("Run", lambda run: str(run["run_id"])),
        Column("Started (UTC)", lambda run: f"{run['started_at']:%Y-%m-%d %H:%M}"),
        Column(
            "What",
            lambda run: f"{run['operation']} {changes(run)}" + " (approximate)" * (not run["exact"]),
            True,
        ),
        Column("Rows", lambda run: count(run["rows"])),
        Column("Error", lambda run: number(run["error_mean"])),
        Column("Covered", lambda run: f"{run['error_share']:.1%}"),
        Column("Seconds", lambda run: f"{run['seconds']:.2f}", spare=1),
        Column("k", lambda run: str(run["k"]), spare=2),
        Column("Alpha", lambda run: str(run["alpha"]), spare=2),
        Column("Support", lambda run: count(run["min_support"]), spare=2),
        Column("Levels", lambda run: count(run["max_level"]), spare=2),
    ]
    print_parts(filled(columns, runs.to_dicts()))


def diff(changes: pl.DataFrame) -> None:
    if changes.is_empty():
        print_parts(Text("Neither run lists a slice.", "bold"))
        return

    def both(name: str, show: Callable[[Any], str]) -> Callable[[Row], str]:
        return lambda row: f"{show(row[f'{name}_before'])} → {show(row[f'{name}_after'])}"

    columns = [
        Column("Change", lambda row: Text(row["change"].ljust(6), _CHANGE_STYLES[row["change"]])),
        Column("Slice", lambda row: row["description"], words=True),
        Column("Rank", both("rank", count), spare=1),
        Column("Rows", both("size", count), spare=2),
        Column("Error", both("error_mean", number)),
        Column("Lift", both("lift", times)),
    ]
    kinds = changes["change"].to_list()
    tally = ", ".join(f"{kinds.count(kind)} {kind}" for kind in _CHANGE_STYLES if kind in kinds)
    title = f"From run {changes['run_before'][0]} to run {changes['run_after'][0]}: {tally}"
    print_parts(Text(title, "bold"), "", filled(columns, changes.to_dicts()))


def check(checked: Check) -> None:
    def verdict(row: Row) -> Text:
        if not row["size"]:
            return Text("no rows", "yellow")
        return Text("ok", "green") if row["passed"] else Text("FAILED", "bold red")

    columns = [
        Column("#", lambda row: str(row["rank"])),
        Column("Slice", lambda row: row["description"], words=True),
        Column("Rows", lambda row: count(row["size"])),
        Column("Stored error", lambda row: Text(number(row["stored_error_mean"]), "dim"), spare=2),
        Column("Error", lambda row: number(row["error_mean"]), spare=1),
        Column("Stored lift", lambda row: Text(times(row["stored_lift"]), "dim")),
        Column("Lift", lambda row: Text(times(row["lift"]), "bold")),
        *([] if checked.max_lift is None else [Column("Check", verdict)]),
    ]
    print_parts(Text(checked.summary, "bold"))
    if len(checked.slices):
        print_parts("", filled(columns, checked.slices.to_dicts()))


def rows(frame: pl.DataFrame) -> None:
    def column(name: str, numeric: bool) -> Column:
        return Column(name, lambda row: "NULL" if row[name] is None else str(row[name]), words=not numeric)

    shown = flattened(frame.head(SHOWN_ROWS))
    columns = [column(name, kind.is_numeric()) for name, kind in shown.schema.items()]
    values = shown.cast(pl.String).to_dicts()
    table = _table(columns)
    for row in values:
        table.add_row(*(_text(column.cell(row)) for column in columns))
    # Lines that run over the edge can still be read; columns squeezed to a few letters cannot.
    print_parts(
        table, width=_UNLIMITED if sum(_widths(columns, values, _ROOM_FOR_WORDS)) > _width() else None
    )
    if len(frame) > SHOWN_ROWS:
        tell(f"These are the first {SHOWN_ROWS:,} of {counted(len(frame), 'row')}; --format csv prints all.")


def filled(columns: list[Column], values: list[Row]) -> Table:
    columns = _fitting(columns, values)
    table, wraps = _table(columns), sum(_widths(columns, values)) > _width()
    for place, row in enumerate(values):
        if wraps and "description" in row:
            if place:
                table.add_row()
            row = row | {"description": _broken(row["description"])}
        table.add_row(*_cells(columns, row))
    return table


def _broken(description: str) -> Text:
    return Text(visible(description).replace(" AND ", "\nAND "))


def _table(columns: Sequence[Column]) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), border_style="dim"
    )
    for column in columns:
        justify = "left" if column.words else "right"
        table.add_column(_text(column.title), justify=justify, no_wrap=not column.words, overflow="fold")  # type: ignore[arg-type]
    return table


def _fitting(columns: list[Column], values: list[Row]) -> list[Column]:
    while sum(_widths(columns, values, _ROOM_FOR_WORDS)) > _width() and (
        spare := max(c.spare for c in columns)
    ):
        columns = [column for column in columns if column.spare != spare]
    return columns


def _widths(columns: Sequence[Column], values: list[Row], most_for_words: int = _UNLIMITED) -> list[int]:
    widths = [
        max(cell_len(_text(cell).plain) for cell in [column.title, *map(column.cell, values)])
        for column in columns
    ]
    return [
        (min(width, most_for_words) if column.words else width) + _GAP * bool(place)
        for place, (column, width) in enumerate(zip(columns, widths, strict=True))
    ]


def _cells(columns: Sequence[Column], row: Row) -> list[Text]:
    return [
        _text(column.cell(row) if "only" not in row or column.title in row["only"] else "")
        for column in columns
    ]


def _text(cell: str | Text) -> Text:
    return cell if isinstance(cell, Text) else Text(visible(cell))


def _width() -> int:
    """Lines in a file or a pipe are not wrapped, so that each slice can be found whole."""
    return Console().width if sys.stdout.isatty() or "COLUMNS" in os.environ else _UNLIMITED


def print_parts(*parts: object, width: int | None = None) -> None:
    """Rich only lays out: writing for itself, it would end a broken pipe with status 1."""
    screen, page = Console(), io.StringIO()
    console = Console(
        file=page, width=width or _width(), force_terminal=screen.is_terminal, height=screen.height
    )
    for part in parts:
        console.print(part, crop=False)
    text = "".join(line.rstrip() + "\n" for line in page.getvalue().splitlines())
    if not screen.encoding.startswith("utf"):
        text = text.translate(_ASCII).encode(screen.encoding, "backslashreplace").decode(screen.encoding)
    sys.stdout.write(text)
