"""What every step has around it: the header, the key figures and the status line."""

from typing import Any

from dash import html

from sqlslice.dashboard.controller import Controller, LoopController
from sqlslice.dashboard.snapshot import Snapshot
from sqlslice.dashboard.worker import Status
from sqlslice.display.text import ABSENT, count, number
from sqlslice.loop.wording import money


def header(controller: Controller, steps: dict[str, str]) -> html.Header:
    subject = controller.file.path.name
    if isinstance(controller, LoopController):
        subject = f"Predicting {controller.loop.task.target} · {controller.loop.loss} loss · {subject}"
    numbered = isinstance(controller, LoopController)
    tabs = [
        html.A(
            [html.B(position) if numbered else None, title],
            href=f"#{step}",
            id={"tab": step},
            className="step",
        )
        for position, (step, title) in enumerate(steps.items(), 1)
    ]
    title = html.Div([html.H1("sqlslice"), html.P(subject, title=subject)], className="brand")
    offline = html.Div(
        "The server does not answer. Start it again; no step is lost.", className="failure offline"
    )
    return html.Header(
        [
            html.Div([title, html.Div(id="summary")], className="top"),
            html.Div([html.Nav(tabs), html.Div(id="status", role="status"), offline], className="steps"),
        ]
    )


def summary(controller: Any, snapshot: Snapshot) -> list[html.Div]:
    figures = {}
    if history := snapshot.history:
        run = history.runs.row(-1, named=True) if len(history.runs) else {}
        figures["Searches"], figures["Rows"] = count(len(history.runs)), count(run.get("rows"))
        figures["Mean error"] = number(run.get("error_mean"))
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


def status(now: Status) -> Any:
    if now.failure:
        return html.Div(now.failure, className="failure", role="alert")
    if now.step:
        done = html.Progress() if now.done is None else html.Progress(value=str(now.done), max=1)
        return html.Div([now.step, done], className="working")
    return []
