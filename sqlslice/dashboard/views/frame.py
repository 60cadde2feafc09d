"""What every step has around it: the header, the key figures and the status line."""

from pathlib import Path
from typing import Any

from dash import html

from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.controls import with_labels
from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.dashboard.snapshot import Snapshot
from sqlslice.dashboard.views.parts import button
from sqlslice.dashboard.worker import Status
from sqlslice.display.text import ABSENT, count, number
from sqlslice.loop.wording import money

# assets/offline.js shows one of these.
_LOST = {
    "server": "The server does not answer. This page comes back by itself once it does; no step is lost.",
    "token": "The dashboard now has another access token. Open the address that it printed when it started.",
}


def header(controller: Controller, steps: dict[str, str]) -> html.Header:
    source = controller.file.path or controller.data
    subject = Path(source).name.partition("?")[0] if isinstance(source, str | Path) else "Data in memory"
    if isinstance(controller, LoopController):
        subject = f"Predicting {controller.loop.task.target} · {controller.loop.loss} loss · {subject}"
    numbered = isinstance(controller, LoopController)
    # Exploring is no step of the loop; its slices link to it.
    tabs = [
        html.A(
            [html.B(position) if numbered else None, title],
            href=f"#{step}",
            id={"tab": step},
            className="step",
        )
        for position, (step, title) in enumerate(steps.items(), 1)
        if not (numbered and step == "explore")
    ]
    title = html.Div([html.H1("sqlslice"), html.P(subject, title=subject)], className="brand")
    offline = [html.Div(text, className=f"failure lost {cause}") for cause, text in _LOST.items()]
    # The button is outside the region, or each bit of progress would replace it under the pointer.
    working = html.Div(
        [html.Div(id="status", role="status"), button("Cancel", "cancel", style="plain")], className="working"
    )
    return html.Header(
        [
            html.Div([title, html.Div(id="summary")], className="top"),
            html.Div([html.Nav(tabs), working], className="steps"),
            html.Div([html.Div(id="failures"), *offline], className="steps"),
        ]
    )


def summary(controller: Any, snapshot: Snapshot) -> list[html.Div]:
    figures = {}
    if history := snapshot.history:
        figures["Runs"], figures["Kept slices"] = count(len(history.runs)), count(len(history.kept))
    if progress := snapshot.progress:
        latest = progress.rounds.row(-1, named=True) if len(progress.rounds) else {}
        budget = controller.loop.task.budget
        figures["Round"] = str(latest.get("round", ABSENT))
        figures["Training rows"] = count(latest.get("train_rows"))
        figures["Validation loss"] = number(latest.get("validation_loss"))
        figures["Spent"] = money(progress.spent)
        if budget is not None:
            figures["Budget left"] = money(max(round(budget - progress.spent, 9), 0))
    return [html.Div([html.Small(name), html.Strong(value)]) for name, value in figures.items()]


def progress(now: Status) -> list[Any]:
    done = html.Progress() if now.done is None else html.Progress(value=str(now.done), max=1)
    return [html.Span(now.step), done] if now.step else []


def failures(messages: list[str]) -> Any:
    texts = html.Div([html.P(with_labels(message)) for message in messages])
    close = button("Close", "dismiss", style="plain")
    return html.Div([texts, close], className="failure", role="alert") if messages else []
