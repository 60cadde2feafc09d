"""Step 1: the losses of the model, and of the slices found so far."""

from typing import Any

from dash import html

from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.dashboard.snapshot import LoopState, Snapshot
from sqlslice.dashboard.views import charts
from sqlslice.dashboard.views.parts import (
    Column,
    Row,
    button,
    card,
    column,
    empty,
    graph,
    link,
    notes,
    prompt,
    side_by_side,
    table,
    words,
)
from sqlslice.display.text import count
from sqlslice.errors import counted
from sqlslice.loop.wording import GAINS_LEGEND, change, interval, trends


def view(controller: LoopController, snapshot: Snapshot) -> Any:
    progress = snapshot.loop_progress
    rounds, slices = progress.rounds, progress.slices
    if rounds.is_empty():
        advice = "Train the first model. Its losses are the baseline that later rounds are compared with."
        return empty(
            "No model yet", advice, button("Train the first model", "train"), notes(controller.loop.notes)
        )
    overall = card("Loss by round", None, graph(charts.losses_by_round(rounds, controller.loop.loss)))
    if slices.is_empty():
        unknown = empty("No slices yet", "Once step 2 has found slices, their losses are followed here.")
        return [_next(progress), *_gains(progress), side_by_side(overall, unknown)]
    by_slice = card(
        "Validation loss of the worst slices",
        None,
        graph(charts.slices_by_round(rounds, slices, "validation")),
    )
    columns = [
        SLICE,
        column("Found", "found_in", count),
        column("Train rows", "train_rows", count),
        column("Train loss", "train_loss"),
        column("Validation rows", "validation_rows", count),
        column("Validation loss", "validation_loss"),
        Column("Change", change_cell),
    ]
    known = card(
        f"Known slices in round {len(rounds) - 1}",
        "The change is that of the validation loss since round 0.",
        table("known", columns, trends(slices, "validation")),
    )
    return [_next(progress), *_gains(progress), side_by_side(overall, by_slice), known]


def _gains(progress: LoopState) -> list[html.Div]:
    rows = progress.gains.filter(round=len(progress.rounds) - 1).to_dicts()
    columns = [
        column("Slice", "description", words, "words"),
        column("Loss before", "loss_before"),
        column("Expected", "expected_gain"),
        column("Measured gain", "gain"),
        Column("Interval", interval),
        column("At random", "random_gain"),
    ]
    return (
        [card("What the last purchase gained", GAINS_LEGEND, table("gains", columns, rows))] if rows else []
    )


def _label(row: Row) -> html.Div:
    tag = html.Span(f"S{row['slice']}", className="tag", style={"background": charts.color(row["slice"] - 1)})
    return html.Div([tag, words(row["description"])], className="labelled")


SLICE = Column("Slice", _label, "words")


def change_cell(row: Row) -> html.Span:
    share = row["change"] or 0
    return html.Span(change(row["change"]), className="better" if share < 0 else "worse" if share else "")


def _next(progress: LoopState) -> html.Div:
    number = len(progress.rounds)
    if progress.next_step == "train":
        added = counted(int(progress.purchases.filter(round=number)["added"].sum()), "bought row")
        return prompt(f"The model has not yet seen {added}.", button(f"Train round {number}", "train"))
    text = f"The model of round {number - 1} has seen every training row."
    return prompt(text, link("Go on to Find", "find"))
