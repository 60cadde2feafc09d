"""The findings of a database: the summary, each finding in a sentence, and the kept slices."""

from collections.abc import Sequence
from typing import Any

from dash import html

from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.selection import Selection
from sqlslice.dashboard.snapshot import Snapshot
from sqlslice.dashboard.views.parts import (
    Column,
    Row,
    button,
    card,
    column,
    conditions,
    confidence,
    empty,
    notes,
    prompt,
    table,
    words,
)
from sqlslice.display.summary import facts


def key(snapshot: Snapshot) -> object:
    return snapshot.search.id, snapshot.version


def view(controller: Controller, snapshot: Snapshot) -> list[Any]:
    search, kept = snapshot.search, _kept(snapshot)
    if not search.summary:
        return [empty("No search yet", "Press Find slices to see where the model fails."), *kept]
    answers = html.Dl(
        [
            part
            for question, text in search.summary.items()
            for part in (html.Dt(question), html.Dd(words(text)))
        ],
        className="answers",
    )
    shown = [html.Div(answers, className="card")]
    if search.result and search.result.run_id is None and controller.file.path:
        about = "This search is not stored. Once saved, updates repeat it and reports show it."
        shown.append(prompt(about, button("Save this search", "save", search.id)))
    shown += [
        card(section.title, section.explanation, listed(f"section-{place}", section.findings, Selection()))
        for place, section in enumerate(search.sections)
    ]
    return [*shown, *kept, *([card("Notes", None, notes(search.notes))] if search.notes else [])]


def listed(name: str, findings: Sequence[Row], within: Selection) -> html.Div:
    def described(row: Row) -> list[Any]:
        return [
            html.Div(f"{row['rank']}. " * bool(row["rank"]) + row["title"], className="kind"),
            conditions(row["predicates"]),
            words(facts(row)),
        ]

    def opened(row: Row) -> html.A:
        return _explore(within._replace(kind=row["kind"] or within.kind).narrowed(row["predicates"]))

    columns = [Column("Finding", described, "words"), Column("", confidence)]
    return table(name, [*columns, Column("", opened)], findings)


def _kept(snapshot: Snapshot) -> list[html.Div]:
    def opened(row: Row) -> html.A:
        predicate = {"description": row["description"], "where": row["where"], "feature": ""}
        return _explore(Selection((predicate,), name=row["name"]))

    columns = [
        column("Name", "name", words, "words"),
        column("Condition", "description", words, "words"),
        Column("", opened),
        Column("", lambda row: button("Remove", "remove", row["name"], "plain")),
    ]
    rows = snapshot.history.kept if snapshot.history else []
    return [card("Kept slices", "Each update measures them.", table("kept", columns, rows))] if rows else []


def _explore(selection: Selection) -> html.A:
    return html.A("Explore", href=selection.address, className="button plain")
