"""Step 2: the search controls, and a loop's list of slices with their quotas."""

from typing import Any

import polars as pl
from dash import dcc, html

from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.controls import CONTROLS, shown
from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.dashboard.selection import Selection
from sqlslice.dashboard.snapshot import SEARCH, Search, Snapshot
from sqlslice.dashboard.views.parts import (
    Column,
    Row,
    card,
    column,
    conditions,
    confidence,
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
from sqlslice.display.statements import select_statement
from sqlslice.display.summary import without
from sqlslice.display.text import count, number, times
from sqlslice.execution.templates import identifier
from sqlslice.loop.wording import ALL_ROWS, ANY_ROW
from sqlslice.options import SearchOptions
from sqlslice.report import figures


def controls(controller: Controller, snapshot: Snapshot) -> html.Div:
    """The fields hold text: Dash's number field turns what it cannot read into nothing."""
    texts = control_texts(snapshot)
    fields = [
        html.Label(
            [
                html.Strong(control.label),
                dcc.Input(id=name, value=texts[name], placeholder="default", debounce=True),
                html.Small(control.about),
            ]
        )
        for name, control in CONTROLS.items()
    ]
    search = html.Button("Find slices", id="search", className="button primary")
    questions = [{"label": title, "value": name} for name, title in controller.questions.items()]
    question = dcc.RadioItems(questions, texts["question"], id="question", inline=True)
    return html.Div(
        [html.Div(question, className="question", hidden=len(questions) < 2), *fields, search],
        className="card controls",
    )


def control_texts(snapshot: Snapshot) -> dict[str, str]:
    """An audit has defaults of its own for each question, so its controls show only what was given."""
    search = snapshot.search
    options = (vars(SearchOptions()) if search.question == SEARCH else {}) | search.options
    return {name: shown(name, options) for name in CONTROLS} | {"question": search.question}


def key(snapshot: Snapshot) -> object:
    """Without the rows wanted, so that the list is not drawn anew under someone who is typing."""
    return snapshot.search.id, _awaits_training(snapshot)


def slices(controller: LoopController, snapshot: Snapshot) -> Any:
    result, wanted = snapshot.search.result, snapshot.search.wanted
    if _awaits_training(snapshot):
        advice = "Slices are found for a model that has seen every training row."
        return empty("Train first", advice, link("Go to Train", "train"))
    if result is None:
        part = controller.loop.task.search_on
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
        Column("Confidence", confidence),
    ]
    if wanted is not None:
        columns.append(Column("Rows wanted", lambda row: _wanted(snapshot.search, row["where"])))
    about = "Click a slice for its conditions and its SQL."
    listed = card(
        headline(result), about, table("slices", columns, with_predicates(result)), notes(result.notes)
    )
    onward = prompt("Set the rows wanted for each slice; 0 buys none.", link("Go on to Acquire", "acquire"))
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
    return html.Details(
        [
            html.Summary(conditions(row["predicates"])),
            html.Ul([html.Li(words(without(predicate, row))) for predicate in row["predicates"]]),
            statement(select_statement(f"{identifier(controller.file.schema)}.data", row["where"])),
            html.A("Explore", href=Selection().narrowed(row["predicates"]).address),
        ]
    )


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
