"""A purchase of rows, or the plan for one, as text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sqlslice.display.text import visible
from sqlslice.errors import counted

if TYPE_CHECKING:
    import polars as pl


def purchase_as_text(title: str, draws: "pl.DataFrame", notes: Iterable[str]) -> str:
    """`draws` has the `source`, `drawn` and `cost` of each line."""
    lines = [
        f"  {source}: {counted(round(drawn), 'row')} for {cost:,.2f}"
        for source, drawn, cost in draws.select("source", "drawn", "cost").iter_rows()
    ]
    return "\n".join(map(visible, [title, *lines, *(f"Note: {note}" for note in notes)]))
