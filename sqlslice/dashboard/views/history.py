"""The searches that a database has seen, and how the last one pruned."""

from typing import Any

from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.snapshot import Snapshot
from sqlslice.dashboard.views.parts import card, column, empty, graph, link, side_by_side, table
from sqlslice.display.text import count, share
from sqlslice.report import figures

SHOWN_RUNS = 100


def view(controller: Controller, snapshot: Snapshot) -> Any:
    history, result = snapshot.history, snapshot.search.result
    if history is None or result is None:
        return empty(
            "No search yet", "Each search and update will be listed here.", link("Go to Findings", "find")
        )
    pictures = side_by_side(
        card("Error over the runs", None, graph(figures.trend_over_runs(history.runs, history.slices), 260)),
        card(
            f"Pruning per level in run {result.run_id}",
            None,
            graph(figures.pruning_per_level(result.pruning), 260),
        ),
    )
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
        column("Depth", "max_level", count),
        column("Support", "min_support", count),
        column("Seconds", "seconds", lambda seconds: f"{seconds:.2f}"),
    ]
    about = f"The last {SHOWN_RUNS}." if len(history.runs) > SHOWN_RUNS else None
    return [
        pictures,
        card("Candidates per level", None, table("pruning", by_level, result.pruning.to_dicts())),
        card("Runs", about, table("runs", by_run, history.runs.reverse().head(SHOWN_RUNS).to_dicts())),
    ]
