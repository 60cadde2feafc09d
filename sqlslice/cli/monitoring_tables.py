"""What the tables show that compare runs, periods or days."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl
from rich.text import Text

from sqlslice.cli.layout import BARS, LAST_RESORT, Column, Row, print_parts, shows, table
from sqlslice.cli.output import tell_notes
from sqlslice.cli.tables import SLICE, error_field, field
from sqlslice.compare.wording import CHANGE_WORDS, EFFECT_LEGEND, cause_words, changes_headline, label
from sqlslice.display.figures import error_title, error_value
from sqlslice.display.slices import UNCONFIRMED
from sqlslice.display.text import ABSENT, count, predicate_lines, share, times

if TYPE_CHECKING:
    from sqlslice.compare.changes import Changes
    from sqlslice.measures.losses import Loss

_CHANGE_STYLES = {"new": "bold red", "worse": "red", "better": "green", "gone": "", "same": "dim"}
_SHOWN_STEPS = 14
_LABELLED = replace(SLICE, cell=label, stack=lambda row: predicate_lines(label(row)))


def _both(title: str, name: str, show: Callable[[Any], str], spare: int = 0) -> Column:
    return Column(
        title, lambda row: f"{show(row[f'{name}_before'])} → {show(row[f'{name}_after'])}", spare=spare
    )


def diff(changes: pl.DataFrame, loss: "Loss | None") -> None:
    if changes.is_empty():
        print_parts(Text("Neither run lists a slice.", "bold"))
        return

    def words(row: Row) -> Text:
        return Text(CHANGE_WORDS[row["change"]], _CHANGE_STYLES[row["change"]])

    columns = [
        Column("Change", words, words=True, stack=lambda row: list(words(row).split(" "))),
        _LABELLED,
        _both("Rank", "rank", count, spare=2),
        _both("Rows", "size", count, spare=3),
        _both("Error", "error_mean", partial(error_value, loss=loss)),
        _both("Lift", "lift", times, spare=LAST_RESORT),
    ]
    kinds = changes["change"].to_list()
    tally = ", ".join(f"{kinds.count(kind)} {words}" for kind, words in CHANGE_WORDS.items() if kind in kinds)
    title = f"From run {changes['run_before'][0]} to run {changes['run_after'][0]}: {tally}"
    print_parts(
        Text(title, "bold"),
        table(columns, changes.to_dicts()),
        Text(f"Error = {error_title(loss).lower()}.", "dim"),
    )
    tell_notes(changes["note"].drop_nulls().unique().to_list())


def changes(found: "Changes") -> None:
    title, *periods = changes_headline(found)
    headline = Text("\n").join([Text(title, "bold"), *map(Text, periods)])
    if found.slices.is_empty():
        print_parts(headline)
        return
    columns = [
        SLICE,
        Column("Change", lambda row: Text(cause_words(row), "red" * (row["cause"] == "rate")), words=True),
        _both("Rows", "size", count, spare=3),
        _both("Share", "share", share, spare=LAST_RESORT),
        _both("Error", "error_mean", partial(error_value, loss=found.loss)),
        error_field("Rate effect", "rate_effect", found.loss, spare=2),
        error_field("Mix effect", "mix_effect", found.loss, spare=2),
    ]
    unconfirmed = {int(found.slices["significant"].sum()): Text(UNCONFIRMED, "italic yellow")}
    slices = table(columns, found.slices.to_dicts(), unconfirmed)
    print_parts(headline, slices, *[Text(EFFECT_LEGEND, "dim")] * shows(slices, "Mix effect"))


def trend(figures: pl.DataFrame, loss: "Loss | None") -> None:
    step = "day" if "day" in figures.columns else "run_id"
    steps, unit = figures[step].unique().sort().tail(_SHOWN_STEPS).to_list(), step.removesuffix("_id")
    if not steps:
        print_parts(Text("No row has a time.", "bold"))
        return

    def summary(own: pl.DataFrame) -> Row:
        means = dict(own.select(step, "error_mean").iter_rows())
        last = own.filter(pl.col(step) == steps[-1]).to_dicts() or [
            {"size": None, "error_mean": None, "lift": None}
        ]
        return own.row(0, named=True) | last[0] | {"bars": _bars([means.get(each) for each in steps])}

    columns = [
        field("#", "rank", count),
        _LABELLED,
        field("First day", "first_day", lambda day: str(day or ABSENT)),
        field("Trend", "bars", str),
        field("Rows", "size", count, spare=2),
        error_field("Error", "error_mean", loss),
        field("Lift", "lift", times, spare=LAST_RESORT),
    ]
    print_parts(
        Text(f"{error_title(loss)} by {unit}, from {steps[0]} to {steps[-1]}", "bold"),
        table(columns, list(map(summary, figures.partition_by("finding_id", "name")))),
        Text(
            f"The figures are of the last {unit}. First day is when a slice was first listed or kept.", "dim"
        ),
    )


def _bars(values: list[float | None]) -> str:
    """Their heights start at 0, so that a steady error looks flat."""
    known = [0, *(value for value in values if value is not None)]
    low, span = min(known), max(known) - min(known) or 1
    return "".join(
        " " if each is None else BARS[round((each - low) / span * (len(BARS) - 1))] for each in values
    )
