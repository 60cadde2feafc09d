"""Step 2: the search controls and the list of slices."""

from typing import Any

import polars as pl
from dash import dcc, html

from sqlslice.dashboard.controller import Controller, LoopController
from sqlslice.dashboard.controls import CONTROLS, shown
from sqlslice.dashboard.snapshot import Search, Snapshot
from sqlslice.dashboard.views.parts import (
    Column,
    Row,
    button,
    card,
    column,
    conditions,
    empty,
    graph,
    link,
    notes,
    prompt,
    statement,
    table,
    words,
)
from sqlslice.display.slices import headline, with_predicates
from sqlslice.display.text import chance, count, number, times
from sqlslice.loop.wording import ALL_ROWS, ANY_ROW
from sqlslice.report import figures


def controls(controller: Controller, snapshot: Snapshot) -> html.Div:
    """The fields hold text: Dash's number field turns what it cannot read into nothing."""
    own = controller.loop.task.search if isinstance(controller, LoopController) else {}
    texts = control_texts(snapshot)
    fields = [
        html.Label(
            [
                html.Strong(control.label),
                dcc.Input(id=name, value=texts[name], placeholder=shown(name, own) or "1%", debounce=True),
                html.Small(control.about),
            ]
        )
        for name, control in CONTROLS.items()
    ]
    search = html.Button("Find slices", id="search", className="button primary")
    return html.Div([*fields, search], className="card controls")


def control_texts(snapshot: Snapshot) -> dict[str, str]:
    return {name: shown(name, snapshot.search.options) for name in CONTROLS}


def key(snapshot: Snapshot) -> object:
    """Without the rows wanted, so that the list is not drawn anew under someone who is typing."""
    return snapshot.search.id, _awaits_training(snapshot)


def slices(controller: Controller, snapshot: Snapshot) -> Any:
    result, wanted = snapshot.search.result, snapshot.search.wanted
    if _awaits_training(snapshot):
        advice = "Slices are found for a model that has seen every training row."
        return empty("Train first", advice, link("Go to Train", "train"))
    if result is None:
        part = controller.loop.task.search_on if isinstance(controller, LoopController) else "stored"
        return empty("No search yet", f"Press Find slices to see where the model fails on the {part} rows.")
    if result.slices.is_empty():
        advice = "Change the controls above to search again."
        return [
            empty("No slices found", advice, notes(result.notes)),
            *_other_quotas(snapshot.search, result.slices),
        ]
    columns = [
        column("#", "rank", count),
        Column("Slice", lambda row: _details(controller, row), "words"),
        column("Rows", "size", count),
        column("Error", "error_mean"),
        Column("Interval", lambda row: f"{number(row['ci_low'])} – {number(row['ci_high'])}"),
        column("Lift", "lift", lambda lift: html.Strong(times(lift))),
        Column("Confidence", _confidence),
    ]
    if wanted is not None:
        columns.append(Column("Rows wanted", lambda row: _wanted(snapshot.search, row["where"])))
    about = "Click a slice for its conditions and its SQL."
    listed = card(
        headline(result), about, table("slices", columns, with_predicates(result)), notes(result.notes)
    )
    onward = prompt("Set the rows wanted for each slice; 0 buys none.", link("Go on to Acquire", "acquire"))
    if result.run_id is None and controller.file.path:
        save = button("Save this search", "save", snapshot.search.id)
        return [
            prompt("This search is not stored. Once saved, updates repeat it and reports show it.", save),
            listed,
        ]
    return [listed] if wanted is None else [listed, *_other_quotas(snapshot.search, result.slices), onward]


def sizes(controller: Controller, snapshot: Snapshot) -> Any:
    result = snapshot.search.result
    if result is None or result.slices.is_empty() or _awaits_training(snapshot):
        return []
    return card(
        "Size against error", None, graph(figures.size_against_error(result.slices, result.error_mean), 340)
    )


def _awaits_training(snapshot: Snapshot) -> bool:
    return snapshot.progress is not None and snapshot.progress.next_step == "train"


def _details(controller: Controller, row: Row) -> html.Details:
    predicates = [
        html.Li(
            [
                html.Strong(words(part["description"])),
                f" — without it: {count(part['size_without'])} rows, lift {times(part['lift_without'])}",
            ]
        )
        for part in row["predicates"]
    ]
    return html.Details(
        [
            html.Summary(conditions(row["predicates"])),
            html.Ul(predicates),
            statement(controller.statement(row["where"])),
        ]
    )


def _confidence(row: Row) -> html.Span:
    text, style = ("confirmed", "good") if row["significant"] else ("may be chance", "doubtful")
    return html.Span(text, className=f"badge {style}", title=f"p-value {chance(row['p_value'])}")


def _other_quotas(search: Search, listed: pl.DataFrame) -> list[html.Div]:
    rows = [{"where": where} for where in search.wanted or () if where not in listed["where"]]
    columns = [
        column("Condition", "where", lambda where: ALL_ROWS if where == ANY_ROW else words(where), "words"),
        Column("Rows wanted", lambda row: _wanted(search, row["where"])),
    ]
    about = "From the task's quotas.extra, or planned for earlier slices and for groups that training lacks."
    return [card("Other quotas", about, table("other-quotas", columns, rows))] if rows else []


def _wanted(search: Search, where: str) -> html.Label:
    [cell], rows = (cell for cell, own in search.cells.items() if own == where), (search.wanted or {})[where]
    saved = html.Span(id={"part": "saved", "cell": cell}, className="saved")
    # As text, since Dash's number field can drop an entry that equals an earlier one.
    box = dcc.Input(id={"part": "wanted", "cell": cell}, value=str(rows), inputMode="numeric", debounce=True)
    return html.Label([saved, box], className="wanted")
