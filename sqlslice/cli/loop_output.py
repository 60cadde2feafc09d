"""Prints the loop's progress and its tables."""

import sys
from contextlib import redirect_stdout

from rich.text import Text

from sqlslice.cli import formats
from sqlslice.cli.layout import LAST_RESORT, Column, Row, print_parts, table
from sqlslice.cli.options import Connection, Format
from sqlslice.cli.output import tell, tell_notes
from sqlslice.cli.tables import SLICE, field
from sqlslice.cli.working import progress_shown
from sqlslice.display.text import count
from sqlslice.errors import counted
from sqlslice.loop import Loop
from sqlslice.loop.wording import (
    FORECAST_LEGEND,
    GAINS_LEGEND,
    change,
    distinguishing,
    interval,
    money,
    price,
    trends,
    verdict,
)


def run_with_progress(running: Loop, format: Format, connection: Connection) -> None:
    tell_notes(running.notes)
    if running.round is not None:
        tell(f"Resuming at round {running.round}.")
    steps = running.steps()
    while True:
        if (
            running.next_step == "buy"
            and (running.round or 0) < running.task.rounds
            and not running.out_of_money
        ):
            with progress_shown(connection):
                forecast = running.forecast().to_dicts()
            with redirect_stdout(sys.stdout if format is Format.table else sys.stderr):
                _forecast((running.round or 0) + 1, forecast)
        with progress_shown(connection):
            step = next(steps, None)
        if step is None:
            return
        if step == "find":
            rounds, found = running.rounds(), len(running.db.result().slices)
            latest, show = rounds.row(-1, named=True), distinguishing(rounds["validation_loss"])
            tell(
                f"Round {latest['round']}: {count(latest['train_rows'])} training rows, "
                f"validation loss {show(latest['validation_loss'])}, {counted(found, 'slice')}."
            )
            tell_notes([] if found else running.db.result().notes)
        elif step == "buy":
            tell_notes(running.purchase((running.round or 0) + 1).notes)


def outcome(running: Loop, format: Format) -> None:
    if format is Format.json:
        fields = {name: getattr(running, name) for name in ("loss", "spent", "stopped", "notes")}
        tables = {
            name: getattr(running, name)().to_dicts() for name in ("rounds", "slices", "purchases", "gains")
        }
        formats.write_object(fields | tables)
    elif format is Format.csv:
        formats.write_csv(running.rounds())
    else:
        _rounds(running)
        _slices(running)
        _purchases(running)
        _gains(running)


def _forecast(number: int, rows: list[Row]) -> None:
    columns = [
        SLICE,
        field("Trained on", "train_rows", count, spare=3),
        field("Loss", "validation_loss", spare=2),
        field("More rows", "helps", verdict),
        field("Wanted", "wanted", count),
        field("Expected gain", "expected_gain"),
        field("At random", "random_gain", spare=LAST_RESORT),
    ]
    _section(f"Before the purchase for round {number}", columns, rows, FORECAST_LEGEND)
    sys.stdout.flush()


def _gains(running: Loop) -> None:
    columns = [
        SLICE,
        field("Round", "round", count),
        field("Loss before", "loss_before", spare=3),
        field("Expected", "expected_gain", spare=2),
        field("Measured gain", "gain"),
        Column("Interval", interval),
        field("At random", "random_gain"),
    ]
    _section("What each purchase gained", columns, running.gains().to_dicts(), GAINS_LEGEND)


def _rounds(running: Loop) -> None:
    rounds = running.rounds()
    columns = [
        field("Round", "round", count),
        field("Rows", "train_rows", count, spare=3),
        field("Train", "train_loss", distinguishing(rounds["train_loss"]), spare=LAST_RESORT),
        field("Validation", "validation_loss", distinguishing(rounds["validation_loss"]), spare=LAST_RESORT),
        field("Test", "test_loss", distinguishing(rounds["test_loss"])),
        field("Gap", "test_gap"),
        field("Bought", "rows_bought", count, spare=2),
        field("Cost", "cost", money),
        field("Spent", "spent", money, spare=4),
    ]
    gap = "the worst slice's test loss, less that of all test rows"
    _section(f"Mean {running.loss} loss by round (Gap: {gap})", columns, rounds.to_dicts())


def _slices(running: Loop) -> None:
    last = len(running.rounds()) - 1
    columns = [
        SLICE,
        field("Found", "found_in", count, spare=last + 3),
        field("Rows", "test_rows", count, spare=last + 2),
        *(
            field(f"Round {n}", f"loss_{n}", str, spare=n + LAST_RESORT if n < last else 0)
            for n in range(last + 1)
        ),
        field("Change", "change", change),
    ]
    _section("Test loss of each slice found so far", columns, trends(running.slices(), "test"))


def _purchases(running: Loop) -> None:
    columns = [
        field("Round", "round", count),
        Column("Source", lambda row: row["source"], words=True),
        field("Price", "price", price, spare=LAST_RESORT),
        field("Drawn", "drawn", count, spare=LAST_RESORT),
        field("Added", "added", count),
        field("Cost", "cost", money),
    ]
    _section("Purchases", columns, [row for row in running.purchases().to_dicts() if row["drawn"]])


def _section(title: str, columns: list[Column], rows: list[Row], *legend: str) -> None:
    if rows:
        print()
        print_parts(Text(title, "bold"), table(columns, rows), *(Text(line, "dim") for line in legend))
