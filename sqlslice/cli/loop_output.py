"""Prints the loop's progress and its tables."""

from rich.text import Text

from sqlslice.cli import formats
from sqlslice.cli.layout import LAST_RESORT, Column, Row, print_parts, table
from sqlslice.cli.options import Connection, Format
from sqlslice.cli.output import tell, tell_notes
from sqlslice.cli.tables import SLICE, field
from sqlslice.cli.working import progress_shown
from sqlslice.display.text import count, number
from sqlslice.errors import counted
from sqlslice.loop import Loop
from sqlslice.loop.wording import change, money, trends


def run_with_progress(running: Loop, connection: Connection) -> None:
    tell_notes(running.notes)
    if running.round is not None:
        tell(f"Resuming at round {running.round}.")
    steps = running.steps()
    while True:
        with progress_shown(connection):
            step = next(steps, None)
        if step is None:
            return
        if step == "find":
            latest, found = running.rounds().row(-1, named=True), len(running.db.result().slices)
            tell(
                f"Round {latest['round']}: {count(latest['train_rows'])} training rows, "
                f"validation loss {number(latest['validation_loss'])}, {counted(found, 'slice')}."
            )
            tell_notes([] if found else running.db.result().notes)
        elif step == "buy":
            tell_notes(running.purchase((running.round or 0) + 1).notes)


def outcome(running: Loop, format: Format) -> None:
    if format is Format.json:
        fields = {name: getattr(running, name) for name in ("loss", "spent", "stopped", "notes")}
        tables = {name: getattr(running, name)().to_dicts() for name in ("rounds", "slices", "purchases")}
        formats.write_object(fields | tables)
    elif format is Format.csv:
        formats.write_csv(running.rounds())
    else:
        _rounds(running)
        _slices(running)
        _purchases(running)


def _rounds(running: Loop) -> None:
    columns = [
        field("Round", "round", count),
        field("Rows", "train_rows", count, spare=3),
        field("Train", "train_loss", spare=LAST_RESORT),
        field("Validation", "validation_loss", spare=LAST_RESORT),
        field("Test", "test_loss"),
        field("Gap", "test_gap"),
        field("Bought", "rows_bought", count, spare=2),
        field("Cost", "cost", money),
        field("Spent", "spent", money, spare=4),
    ]
    gap = "the worst slice's test loss, less that of all test rows"
    _section(f"Mean {running.loss} loss by round (Gap: {gap})", columns, running.rounds().to_dicts())


def _slices(running: Loop) -> None:
    last = len(running.rounds()) - 1
    columns = [
        SLICE,
        field("Found", "found_in", count, spare=last + 3),
        field("Rows", "test_rows", count, spare=last + 2),
        *(
            field(f"Round {n}", f"loss_{n}", spare=n + LAST_RESORT if n < last else 0)
            for n in range(last + 1)
        ),
        field("Change", "change", change),
    ]
    _section("Test loss of each slice found so far", columns, trends(running.slices(), "test"))


def _purchases(running: Loop) -> None:
    columns = [
        field("Round", "round", count),
        Column("Source", lambda row: row["source"], words=True),
        field("Price", "price", money, spare=LAST_RESORT),
        field("Drawn", "drawn", count, spare=LAST_RESORT),
        field("Added", "added", count),
        field("Cost", "cost", money),
    ]
    _section("Purchases", columns, [row for row in running.purchases().to_dicts() if row["drawn"]])


def _section(title: str, columns: list[Column], rows: list[Row]) -> None:
    if rows:
        print()
        print_parts(Text(title, "bold"), table(columns, rows))
