"""The pieces that all views are made of."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from dash import dcc, html

from sqlslice.dashboard.controls import with_labels
from sqlslice.display.direction import runs
from sqlslice.display.text import chance, number, visible

Row = dict[str, Any]


class Column(NamedTuple):
    title: Any
    cell: Callable[[Row], Any]
    kind: str = "figure"  # or "words"


def column(title: str, name: str, show: Callable[[Any], Any] = number, kind: str = "figure") -> Column:
    return Column(title, lambda row: show(row[name]), kind)


def table(name: str, columns: Sequence[Column], rows: Iterable[Row]) -> html.Div:
    head = html.Tr([html.Th(each.title, className=each.kind) for each in columns])
    # On a phone each row is a card, whose cells show their own titles.
    titles: list[Any] = [{"data-title": _plain(each.title)} for each in columns]
    body = [
        html.Tr(
            [
                html.Td(each.cell(row), className=each.kind, **own)
                for each, own in zip(columns, titles, strict=True)
            ]
        )
        for row in rows
    ]
    return html.Div(html.Table([html.Thead(head), html.Tbody(body)], id=f"{name}-table"), className="scroll")


def _plain(title: Any) -> str:
    return title if isinstance(title, str) else title[0] if isinstance(title, list) else ""


def card(title: Any, about: str | None, *content: Any) -> html.Div:
    return html.Div([html.H2(title), about and html.P(about, className="about"), *content], className="card")


def side_by_side(*cards: Any, widths: str = "1fr 1fr") -> html.Div:
    return html.Div(list(cards), className="columns", style={"--widths": widths})


def empty(title: str, advice: str, *actions: Any) -> html.Div:
    return html.Div([html.H2(title), html.P(advice), *actions], className="card empty")


def prompt(text: str, action: Any) -> html.Div:
    """What to do next."""
    return html.Div([html.Span(text), action], className="prompt")


def button(text: str, action: str, etag: str = "", style: str = "primary", **details: Any) -> html.Button:
    return html.Button(text, id={"action": action, "etag": etag}, className=f"button {style}", **details)


def link(text: str, step: str) -> html.A:
    return html.A(text, href=f"#{step}", className="button primary")


def notes(lines: Iterable[str]) -> html.Ul:
    return html.Ul([html.Li(words(with_labels(line))) for line in lines], className="notes")


def graph(figure: Any, height: int = 280) -> dcc.Graph:
    figure = figure if isinstance(figure, dict) else figure.update_layout(height=None)
    return dcc.Graph(
        figure=figure, config={"displayModeBar": False}, responsive=True, style={"height": height}
    )


def words(text: str) -> html.Span:
    """Text that holds users' names and values."""
    return html.Span([html.Bdi(part) if rtl else part for part, rtl in runs(visible(text))], className="text")


def conditions(predicates: Iterable[Row]) -> html.Span:
    parts = [html.Span(words(each["description"]), className="predicate") for each in predicates]
    return html.Span([each for part in parts for each in (part, html.Small(" AND "))][:-1] or "All rows")


def confidence(row: Row) -> html.Span:
    text, style = ("confirmed", "good") if row["significant"] else ("may be chance", "doubtful")
    return html.Span(text, className=f"badge {style}", title=f"p-value {chance(row['p_value'])}")


def statement(sql: str) -> html.Code:
    return html.Code(words(sql))


def bar(share: float, text: str) -> html.Span:
    """A figure on a bar that fills this share of its cell."""
    return html.Span(text, className="bar", style={"--share": f"{share:.1%}"})
