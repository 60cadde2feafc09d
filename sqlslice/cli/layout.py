"""Fits tables to the terminal. Every cell is plain text, so nothing in it is read as markup."""

import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sqlslice.display.text import visible

LAST_RESORT = 1
_GAP = 2
_ROOM_FOR_WORDS, _LEAST_ROOM_FOR_WORDS = 44, 20
_UNLIMITED = 100_000
BARS = "▁▂▃▄▅▆▇█"
_ASCII = str.maketrans(f"─–×→{BARS}", "--x>_.:-=+*#")

Row = dict[str, Any]
Cell = str | Text


@dataclass(frozen=True, eq=False)
class Column:
    title: str
    cell: Callable[[Row], Cell]
    words: bool = False  # aligned left, and may wrap
    spare: int = 0  # if not 0, a narrow table leaves it out; the highest goes first, LAST_RESORT last
    stack: Callable[[Row], Sequence[Cell]] | None = None  # the cell in several lines, for a narrow table


_Line = dict[Column, Text]
_Widths = dict[Column, int]


def table(
    columns: Sequence[Column], rows: Sequence[Row], headings: Mapping[int, Text] | None = None
) -> Table:
    """A heading stands in the first column of words, above the row at its place."""
    # Older versions of rich make the last column one wider.
    screen, lines = _screen_width() - 1, _lines(columns, rows, headings or {}, stacked=False)
    stackable = any(len(column.stack(row)) > 1 for column in columns if column.stack for row in rows)
    if stackable and _total(_widths(columns, lines), _UNLIMITED) > screen:
        lines = _lines(columns, rows, headings or {}, stacked=True)
    widths = _wrapped(_without_spares(_widths(columns, lines), screen), screen)
    laid_out = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), border_style="dim"
    )
    for column, width in widths.items():
        title = _text(column.title)
        laid_out.add_column(title, justify="left" if column.words else "right", width=width, overflow="fold")
    for line in lines:
        laid_out.add_row(*(line.get(column) for column in widths))
    return laid_out


def shows(laid_out: Table, title: str) -> bool:
    """Whether a table had room for the column with this title."""
    return any(str(column.header) == title for column in laid_out.columns)


def _lines(
    columns: Sequence[Column], rows: Sequence[Row], headings: Mapping[int, Text], stacked: bool
) -> list[_Line]:
    lines: list[_Line] = []
    for place, row in enumerate(rows):
        if place and (stacked or place in headings):
            lines.append({})
        if place in headings:
            lines.append({next(column for column in columns if column.words): headings[place]})
        cells = {c: c.stack(row) if stacked and c.stack else [c.cell(row)] for c in columns}
        for depth in range(max(map(len, cells.values()))):
            lines.append({column: _text(own[depth]) for column, own in cells.items() if depth < len(own)})
    return lines


def _text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else Text(visible(cell))


def _widths(columns: Sequence[Column], lines: Sequence[_Line]) -> _Widths:
    titles = {column: _text(column.title) for column in columns}
    return {
        column: max(line[column].cell_len for line in (titles, *lines) if column in line)
        for column in columns
    }


def _capped(widths: _Widths, room: int) -> _Widths:
    return {column: min(width, room) if column.words else width for column, width in widths.items()}


def _total(widths: _Widths, room: int) -> int:
    return sum(_capped(widths, room).values()) + _GAP * (len(widths) - 1)


def _without_spares(widths: _Widths, screen: int) -> _Widths:
    for spare in sorted({column.spare for column in widths} - {0}, reverse=True):
        if _total(widths, _LEAST_ROOM_FOR_WORDS if spare == LAST_RESORT else _ROOM_FOR_WORDS) > screen:
            widths = {column: width for column, width in widths.items() if column.spare != spare}
    return widths


def _wrapped(widths: _Widths, screen: int) -> _Widths:
    """Lines that run over the edge can still be read; cut figures and squeezed words cannot."""
    rooms = range(screen, _LEAST_ROOM_FOR_WORDS - 1, -1)
    return _capped(widths, next((room for room in rooms if _total(widths, room) <= screen), _UNLIMITED))


def _screen_width() -> int:
    """Lines in a file or a pipe are not wrapped, so that each slice can be found whole."""
    return Console().width if sys.stdout.isatty() or "COLUMNS" in os.environ else _UNLIMITED


def print_parts(*parts: Text | Table) -> None:
    """With an empty line between them. Rich only lays out: it would end a broken pipe with status 1."""
    screen, page = Console(), io.StringIO()
    console = Console(file=page, width=_UNLIMITED, force_terminal=screen.is_terminal, height=screen.height)
    for place, part in enumerate(parts):
        console.line(bool(place))
        console.print(part, width=_screen_width() if isinstance(part, Text) else None)
    text = "".join(line.rstrip() + "\n" for line in page.getvalue().splitlines())
    if not screen.encoding.startswith("utf"):
        text = text.translate(_ASCII).encode(screen.encoding, "backslashreplace").decode(screen.encoding)
    sys.stdout.write(text)
