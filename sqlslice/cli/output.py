"""Results go to standard output in the chosen format; all else goes to standard error."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING, Literal

from sqlslice.cli.options import Format
from sqlslice.display.slices import with_predicates
from sqlslice.display.text import visible, visible_lines

if TYPE_CHECKING:
    import polars as pl

    from sqlslice.auditing import Audit
    from sqlslice.compare import Check
    from sqlslice.compare.changes import Changes
    from sqlslice.result import Result


def tell(message: str, wrap: bool = True) -> None:
    lines = visible_lines(message).split("\n")
    if wrap and sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        lines = [textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines]
    sys.stdout.flush()
    print(*lines, sep="\n", file=sys.stderr)


def result(found: "Result", format: Format) -> None:
    from sqlslice.cli import formats

    if format is Format.json:
        totals = ("rows", "error_mean", "exact", "error_share", "run_id", "notes")
        formats.write_object(
            {name: getattr(found, name) for name in totals} | {"slices": with_predicates(found)}
        )
    elif format is Format.csv:
        formats.write_csv(found.slices, described=True)
    else:
        from sqlslice.cli import tables

        tables.result(found)
    tell_notes(found.notes)


def audit(audited: "Audit", format: Format) -> None:
    from sqlslice.cli import formats

    if format is Format.json:
        totals = {name: getattr(audited, name) for name in ("rows", "overall", "notes")}
        formats.write_object(
            totals | {"asked": list(audited.results), "findings": audited.findings.to_dicts()}
        )
    elif format is Format.csv:
        formats.write_csv(audited.findings, described=True)
    else:
        from sqlslice.cli import tables

        tables.audit(audited)
    tell_notes(audited.notes)


def measured(groups: "pl.DataFrame", format: Format) -> None:
    from sqlslice.cli import formats

    if format is Format.json:
        formats.write_json(groups)
    elif format is Format.csv:
        formats.write_csv(groups, described=True)
    else:
        from sqlslice.cli import tables

        tables.measured(groups)


def check(checked: "Check", format: Format) -> None:
    from sqlslice.cli import formats

    if format is Format.json:
        formats.write_object(
            vars(checked)
            | {
                "passed": checked.passed,
                "slices": checked.slices.to_dicts(),
                "new_slices": checked.new_slices.to_dicts(),
            }
        )
    elif format is Format.csv:
        formats.write_csv(checked.slices, described=True)
    else:
        from sqlslice.cli import tables

        tables.check(checked)
    tell_notes(checked.notes)


def changes(found: "Changes", format: Format) -> None:
    from sqlslice.cli import formats

    if format is Format.json:
        periods = {
            name: own._asdict() | {"first": own.first.isoformat(), "last": own.last.isoformat()}
            for name, own in (("before", found.before), ("after", found.after))
        }
        formats.write_object(periods | {"notes": found.notes, "slices": found.slices.to_dicts()})
    elif format is Format.csv:
        formats.write_csv(found.slices, described=True)
    else:
        from sqlslice.cli import monitoring_tables

        monitoring_tables.changes(found)
    tell_notes(found.notes)


def frame(rows: "pl.DataFrame", format: Format, table: Literal["history", "diff", "trend", "rows"]) -> None:
    from sqlslice.cli import formats

    if format is Format.json:
        formats.write_json(rows)
    elif format is Format.csv:
        formats.write_csv(rows, described=table in ("diff", "trend"))
    else:
        from sqlslice.cli import monitoring_tables, tables

        getattr(monitoring_tables if table in ("diff", "trend") else tables, table)(rows)


def tell_notes(notes: list[str]) -> None:
    for note in notes:
        tell(f"Note: {visible(note)}")
