"""With the option `time`, a row without a label is stored and waits for it."""

from collections.abc import Mapping

from sqlslice.errors import counted
from sqlslice.options import DataOptions
from sqlslice.tasks.names import columns_of

_NOTE = "waiting for a label, and not searched until it comes."


def labelled(options: DataOptions, types: Mapping[str, str]) -> str | None:
    """The SQL condition of rows that have their label, or their error if that is given instead."""
    if options.time is None:
        return None
    [column] = (each for name in ("label", "error", "correct") for each in columns_of(options, types, name))
    is_float = column.sql_type in ("FLOAT", "DOUBLE")
    return f"coalesce(NOT isnan({column.sql}), false)" if is_float else f"({column.sql}) IS NOT NULL"


def with_waiting_note(notes: list[str], rows: int) -> list[str]:
    """The notes, with the count of waiting rows brought up to date."""
    note = f"{counted(rows, 'row')} {'is' if rows == 1 else 'are'} {_NOTE}"
    return [each for each in notes if not each.endswith(_NOTE)] + [note] * (rows > 0)
