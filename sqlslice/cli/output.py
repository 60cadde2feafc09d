"""Results go to standard output in the chosen format; all else goes to standard error."""

import shutil
import sys
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from sqlslice.cli.options import Format
from sqlslice.display.slices import with_predicates
from sqlslice.display.text import visible, visible_lines

if TYPE_CHECKING:
    import polars as pl

    from sqlslice.auditing import Audit
    from sqlslice.compare import Check
    from sqlslice.compare.changes import Changes
    from sqlslice.measures.losses import Loss
    from sqlslice.measuring import Measured
    from sqlslice.result import Result


def tell(message: str, wrap: bool = True) -> None:
    lines = visible_lines(message).split("\n")
    if wrap and sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        lines = [textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines]
    sys.stdout.flush()
    print(*lines, sep="\n", file=sys.stderr)


def result(found: "Result", format: Format) -> None:
    def fields() -> dict[str, Any]:
        totals = _named(found, "rows", "error_mean", "exact", "error_share", "run_id", "notes")
        return totals | {"slices": with_predicates(found)}

    _show("result", found, found.slices, format, fields)


def audit(audited: "Audit", format: Format) -> None:
    def fields() -> dict[str, Any]:
        totals = _named(audited, "rows", "overall", "notes")
        return totals | {"asked": list(audited.results), "findings": audited.findings.to_dicts()}

    _show("audit", audited, audited.findings, format, fields)


def check(checked: "Check", format: Format) -> None:
    def fields() -> dict[str, Any]:
        frames = {"slices": checked.slices.to_dicts(), "new_slices": checked.new_slices.to_dicts()}
        totals = _named(checked, "passed", "rows", "error_mean", "stored_error_mean", "overall_lift")
        return totals | _named(checked, "max_lift", "run_id", "notes") | frames

    _show("check", checked, checked.slices, format, fields)


def changes(found: "Changes", format: Format) -> None:
    def fields() -> dict[str, Any]:
        periods = {
            name: own._asdict() | {"first": own.first.isoformat(), "last": own.last.isoformat()}
            for name, own in _named(found, "before", "after").items()
        }
        return periods | {"notes": found.notes, "slices": found.slices.to_dicts()}

    _show("changes", found, found.slices, format, fields)


def measured(found: "Measured", format: Format) -> None:
    _show("measured", found, found.groups, format)


def frame(rows: "pl.DataFrame", format: Format) -> None:
    _show("rows", rows, rows, format)


def over_time(
    rows: "pl.DataFrame", format: Format, table: Literal["history", "diff", "trend"], loss: "Loss | None"
) -> None:
    _show(table, rows, rows, format, loss=loss)


def _show(
    table: str,
    shown: object,
    rows: "pl.DataFrame",
    format: Format,
    fields: Callable[[], dict[str, Any]] | None = None,
    **layout: object,
) -> None:
    """Print a result and its notes. `table` names the function that lays `shown` out for a terminal.

    CSV has the `rows`. JSON has the `fields`, or without them the rows too.
    """
    from sqlslice.cli import formats

    if format is Format.table:
        from sqlslice.cli import monitoring_tables, tables

        getattr(monitoring_tables if table in ("changes", "diff", "trend") else tables, table)(
            shown, **layout
        )
    elif format is Format.csv:
        formats.write_csv(rows, described=table not in ("history", "rows"))
    elif fields:
        formats.write_object(fields())
    else:
        formats.write_json(rows)
    tell_notes(getattr(shown, "notes", []))


def _named(source: object, *names: str) -> dict[str, Any]:
    return {name: getattr(source, name) for name in names}


def tell_notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"Note: {visible(note)}")
