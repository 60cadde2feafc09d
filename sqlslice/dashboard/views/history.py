"""A database over time: its findings, what changed lately, its runs, and how the last one pruned."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dash import html

from sqlslice.compare.changes import Changes
from sqlslice.compare.wording import cause_words, changes_headline
from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.selection import Selection
from sqlslice.dashboard.views.parts import (
    Column,
    Row,
    card,
    column,
    confidence,
    empty,
    graph,
    link,
    table,
    words,
)
from sqlslice.display.figures import error_title, loss_value
from sqlslice.display.text import count, share
from sqlslice.measures.losses import Loss
from sqlslice.report import figures
from sqlslice.report.stored import recent_changes, trend_figure

SHOWN_RUNS = 100


def view(controller: Controller) -> Any:
    """It reads rows, so the worker draws it."""
    db, history = controller.file.reader, controller.snapshot.history
    if history is None or history.runs.is_empty():
        return empty(
            "No run yet", "Each saved search and update is listed here.", link("Go to Findings", "find")
        )
    result, pictures = db.result(), []
    if trend := trend_figure(db, result, controller.explorer):
        pictures.append(
            card("Over time", "The error of the first slices, and of all rows.", graph(trend, 320))
        )
    if changes := recent_changes(db):
        pictures.append(_changes(changes, controller.explorer.loss))
    by_level = [
        column("Level", "level", count),
        column("Candidates", "enumerated", count),
        *(column(title, name, count) for name, (title, _) in figures.FATES.items()),
    ]
    by_run = [
        column("Run", "run_id", count),
        column("Started (UTC)", "started_at", lambda time: f"{time:%Y-%m-%d %H:%M}", "words"),
        column("What", "operation", str, "words"),
        *(column(name.title(), name, count) for name in ("rows", "inserted", "deleted", "rescored")),
        column("Mean error", "error_mean"),
        column("Error covered", "error_share", share),
        column("Alpha", "alpha", str),
        column("k", "k", count),
        column("Depth", "max_level", lambda depth: depth or "unlimited"),
        column("Support", "min_support", count),
        column("Seconds", "seconds", lambda seconds: f"{seconds:.2f}"),
    ]
    about = f"The last {SHOWN_RUNS}." if len(history.runs) > SHOWN_RUNS else None
    return [
        *pictures,
        card("Runs", about, table("runs", by_run, history.runs.reverse().head(SHOWN_RUNS).to_dicts())),
        card(
            f"Pruning per level in run {result.run_id}",
            "Most slices are ruled out without being measured. A level is the number of conditions.",
            graph(figures.pruning_per_level(result.pruning), 260),
            table("pruning", by_level, result.pruning.to_dicts()),
        ),
    ]


def _changes(changes: Changes, loss: Loss) -> html.Div:
    def both(title: str, name: str, show: Callable[[Any], str]) -> Column:
        return Column(title, lambda row: f"{show(row[f'{name}_before'])} → {show(row[f'{name}_after'])}")

    def opened(row: Row) -> html.A:
        chosen = Selection().narrowed([row | {"feature": ""}] * (row["where"] != "true"))
        return html.A(words(row["description"]), href=chosen.address)

    columns = [
        Column("Slice", opened, "words"),
        Column("Change", cause_words),
        both(error_title(loss), "error_mean", partial(loss_value, loss.name)),
        both("Share of the rows", "share", share),
        Column("", confidence),
    ]
    rows, about = changes.slices.to_dicts(), f"{'. '.join(changes_headline(changes))}."
    return card("What has changed lately", about, table("changes", columns, rows) if rows else None)
