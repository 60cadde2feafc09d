"""Step 4: what the money has done for the whole and for the slices, on the test rows."""

from typing import Any

from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.dashboard.snapshot import LoopState, Snapshot
from sqlslice.dashboard.views import charts
from sqlslice.dashboard.views.acquire import PURCHASE_COLUMNS
from sqlslice.dashboard.views.parts import Column, card, column, empty, graph, link, side_by_side, table
from sqlslice.dashboard.views.train import SLICE, change_cell
from sqlslice.display.text import count
from sqlslice.loop.wording import distinguishing, money, trends


def view(controller: LoopController, snapshot: Snapshot) -> Any:
    progress = snapshot.loop_progress
    rounds, slices = progress.rounds, progress.slices
    if len(rounds) < 2:
        step = "acquire" if progress.next_step == "buy" else progress.next_step
        advice = (
            "Go once round the loop: train, find, acquire and train again. Then there is a trade-off to see."
        )
        return empty("Nothing to compare yet", advice, link(f"Go to {step.title()}", step))
    gap = charts.path(rounds, "test_gap", "Worst slice's loss, less the overall loss", charts.color(0))
    spent = charts.path(rounds, "spent", "Money spent", charts.color(2))
    pictures = side_by_side(
        card("Loss against the worst slice's gap", None, graph(gap, 250)),
        card("Loss against money", None, graph(spent, 250)),
        card("Trend of the worst slices", None, graph(charts.slices_by_round(rounds, slices, "test"), 250)),
        widths="1fr 1fr 1.15fr",
    )
    columns = [
        SLICE,
        column("Test rows", "test_rows", count),
        *(column(f"Round {number}", f"loss_{number}", str) for number in rounds["round"]),
        Column("Change", change_cell),
    ]
    about = "The test rows steer neither training, search nor buying."
    by_slice = card("Test loss of each slice", about, table("trends", columns, trends(slices, "test")))
    return [pictures, by_slice, side_by_side(_rounds(progress), _purchases(progress))]


def _rounds(progress: LoopState) -> Any:
    columns = [
        column("Round", "round", count),
        column("Test loss", "test_loss", distinguishing(progress.rounds["test_loss"])),
        column("Gap", "test_gap"),
        column("Rows bought", "rows_bought", count),
        column("Cost", "cost", money),
        column("Spent", "spent", money),
    ]
    return card("Rounds", None, table("rounds", columns, progress.rounds.to_dicts()))


def _purchases(progress: LoopState) -> Any:
    lines = [line for line in progress.purchases.to_dicts() if line["drawn"]]
    return card(
        "Purchases", None, table("purchases", [column("Round", "round", count), *PURCHASE_COLUMNS], lines)
    )
