"""One slice: its conditions and figures, breakdowns, the slices within it, and its worst rows.

Each panel reads rows, so the worker draws it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from dash import dcc, html

from sqlslice.compare.trend import by_day
from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.selection import Selection
from sqlslice.dashboard.views.findings import listed
from sqlslice.dashboard.views.parts import (
    Column,
    Row,
    bar,
    button,
    card,
    column,
    conditions,
    graph,
    notes,
    statement,
    table,
    words,
)
from sqlslice.display.figures import TITLES, error_title, figure_value, loss_value
from sqlslice.display.statements import printable
from sqlslice.display.summary import (
    interval,
    measured_sentence,
    picture_legend,
    search_sections,
    weight,
)
from sqlslice.display.text import count, times, visible
from sqlslice.measures.losses import Loss
from sqlslice.options import SearchOptions
from sqlslice.report import figures
from sqlslice.report.explorer import LEAST_ROWS
from sqlslice.report.stored import has_days

SHOWN_GROUPS, SHOWN_ROWS = 40, 20
_SHOWN_CHARACTERS = 300


def frame() -> list[Any]:
    """The places of the panels, and the controls that outlast them."""
    choices = [
        html.Label(
            [html.Strong(title), dcc.Dropdown(id=name, clearable=name == "across", placeholder="None")]
        )
        for name, title in (("by", "By"), ("across", "Heat map with"))
    ]
    search = html.Button("Search within", id="search-within", className="button plain")
    return [
        *(html.Div(id=name) for name in ("slice", "pictures", "days")),
        card(
            "Break it down",
            "Click a group to narrow the slice to it.",
            html.Div(choices, className="controls"),
            html.Div(id="breakdown"),
        ),
        card("Slices within it", "Where its own error is highest.", search, html.Div(id="within")),
        html.Div(id="worst"),
    ]


def own_figures(controller: Controller, chosen: Selection, loss: Loss) -> html.Div:
    explorer = controller.explorer
    own, whole = explorer.figures(loss, chosen.where)
    # The last box is for a further condition.
    boxes = [
        dcc.Input(id={"condition": place}, value=text, debounce=True, placeholder="Add a SQL condition")
        for place, text in enumerate([*(printable(each["where"]) for each in chosen.predicates), ""])
    ]
    shown = {error_title(loss): loss_value(loss.name, own["error_mean"])}
    shown |= {"95% interval": interval(own, loss), "Lift": times(own["lift"])}
    shown |= {title: figure_value(name, own[name], loss) for name, title in TITLES.items() if name in own}
    tiles = [html.Div([html.Small(title), html.Strong(value)]) for title, value in shown.items()]
    name = dcc.Input(id={"choice": "name"}, value=chosen.name, placeholder="A name", debounce=True)
    lasting = "Each update measures it." if controller.file.path else "It lasts until the dashboard stops."
    history = controller.snapshot.history
    kept = (
        [row["name"] for row in history.kept if chosen.where in (row["description"], row["where"])]
        if history
        else []
    )
    lasting = f"Kept as {visible(kept[0])}. {lasting}" if kept else lasting
    keep = html.Div(
        [name, button("Keep this slice", "keep", style="plain"), html.Small(lasting)], className="keep"
    )
    share = weight(own, whole, loss) if own["size"] else ""
    return card(
        conditions(chosen.predicates),
        None,
        html.P(f"{measured_sentence(own, loss, whole)} {share}", id="figures"),
        html.Div(tiles, className="tiles"),
        html.P("Change a condition and press Enter. Empty a box to drop it.", className="about"),
        html.Div(boxes, className="boxes"),
        statement(explorer.statement(loss, chosen.where)),
        keep if chosen.predicates and history else None,
    )


def pictures(controller: Controller, chosen: Selection, loss: Loss) -> Any:
    def picture(own: Row) -> html.Figure:
        figure = figures.error_along(controller.explorer.profile(loss, chosen.predicates, own), loss)
        caption = html.Figcaption([f"{error_title(loss)} by ", html.B(words(own["feature"]))])
        return html.Figure([caption, graph(figure, figure["layout"]["height"])])

    drawn = [picture(own) for own in chosen.predicates if own["feature"] in controller.explorer.names]
    about = picture_legend(len(chosen.predicates))
    return card("The error along each column", about, html.Div(drawn, className="pictures")) if drawn else []


def days(controller: Controller, chosen: Selection, loss: Loss) -> Any:
    if not has_days(db := controller.file.reader):
        return []
    wheres = list(dict.fromkeys([chosen.where, "true"]))
    measured = by_day(replace(db.dataset(), loss=loss), controller.explorer.rows(loss.condition), wheres)
    name = pl.when(pl.col("where") == "true").then(pl.lit("All rows")).otherwise(pl.lit("This slice"))
    return card(
        "Over time",
        None,
        graph(figures.trend_by_day(measured.with_columns(name=name, description=name), loss)),
    )


def breakdown(controller: Controller, chosen: Selection, loss: Loss, *names: str | None) -> Any:
    if not (given := [name for name in dict.fromkeys(names) if name in controller.explorer.names]):
        return []
    groups = controller.explorer.breakdown(loss, chosen.where, given)
    if groups.is_empty():
        return notes(["The slice has no rows."])
    return _heat_map(groups, chosen, loss, given) if given[1:] else _bars(groups, chosen, loss, given)


def _bars(groups: pl.DataFrame, chosen: Selection, loss: Loss, names: Sequence[str]) -> list[Any]:
    largest = groups.filter(pl.col("size").rank("ordinal", descending=True) <= SHOWN_GROUPS)
    highest = max([0, *largest["error_mean"].drop_nulls()]) or 1

    def error(value: float | None) -> html.Span:
        return bar(max(value or 0, 0) / highest, loss_value(loss.name, value))

    def mean(name: str) -> Column:
        return column(TITLES[name], name, lambda value: figure_value(name, value, loss))

    columns = [
        Column(
            words(names[0]),
            lambda row: html.A(words(row["label_0"]), href=_into(chosen, row, names)),
            "words",
        ),
        column("Rows", "size", count),
        column(error_title(loss), "error_mean", error),
        Column("95% interval", lambda row: interval(row, loss)),
        *(mean(name) for name in TITLES if name in groups.columns),
    ]
    more = [f"The {SHOWN_GROUPS} largest of {len(groups):,} groups."] * (len(groups) > SHOWN_GROUPS)
    return [table("breakdown", columns, largest.to_dicts()), notes(more)]


def _heat_map(groups: pl.DataFrame, chosen: Selection, loss: Loss, names: Sequence[str]) -> list[Any]:
    cells = {(row["code_0"], row["code_1"]): row for row in groups.to_dicts()}
    down = dict(groups["code_0", "label_0"].rows())
    across = dict(groups.sort(pl.col("code_1") == 0, "code_1")["code_1", "label_1"].rows())
    errors = groups.filter(pl.col("size") >= LEAST_ROWS)["error_mean"].drop_nulls().to_list() or [0]
    low = max(min(errors), 0)
    span = max(max(errors) - low, 0) or 1

    def cell(row: Row | None) -> html.Td:
        if row is None:
            return html.Td()
        is_sure = row["size"] >= LEAST_ROWS and row["error_mean"] is not None
        heat = round(max(row["error_mean"] - low, 0) / span, 2) if is_sure else 0
        texts: list[Any] = [loss_value(loss.name, row["error_mean"]), html.Small(count(row["size"]))]
        return html.Td(html.A(texts, href=_into(chosen, row, names)), style={"--heat": heat})

    corner = html.Th([words(names[0]), " ↓ ", words(names[1]), " →"])
    lines = [
        html.Tr([corner, *(html.Th(words(label)) for label in across.values())]),
        *(
            html.Tr([html.Th(words(label)), *(cell(cells.get((code, other))) for other in across)])
            for code, label in down.items()
        ),
    ]
    about = f"{error_title(loss)} and number of rows. Cells of fewer than {LEAST_ROWS} rows stay white."
    return [html.Div(html.Table(html.Tbody(lines), id="heat-map"), className="wide"), notes([about])]


def _into(chosen: Selection, row: Row, names: Sequence[str]) -> str:
    return chosen.narrowed(row[f"predicate_{place}"] for place in range(len(names))).address


def within(controller: Controller, chosen: Selection, loss: Loss) -> Any:
    options = SearchOptions(**controller.snapshot.search.options)
    result = controller.explorer.search_within(loss, chosen.where, options)
    findings = [row for section in search_sections(result, loss) for row in section.findings]
    if not findings:
        return notes(["No part of this slice stands out from the rest of it."])
    return [listed("within", findings, chosen), notes(["Here, overall means in the whole of this slice."])]


def worst(controller: Controller, chosen: Selection, loss: Loss) -> html.Div:
    db, explorer = controller.file.reader, controller.explorer
    names = list(
        dict.fromkeys([*explorer.source.options.sources("label", "prediction"), *explorer.source.types])
    )
    terms = {"error": loss.error, "condition": explorer.condition(loss, chosen.where), "rows": SHOWN_ROWS}
    rows = db.session.rows("dashboard/worst_rows", columns=names, length=_SHOWN_CHARACTERS, **terms)
    head = html.Tr([html.Th("Error"), *(html.Th(words(name)) for name in names)])
    lines = [
        html.Tr([html.Td(html.Strong(loss_value(None, error))), *map(_value, values)])
        for error, *values in rows
    ]
    shown = html.Table([html.Thead(head), html.Tbody(lines)], id="worst-table")
    return card("Its worst rows", f"At most {SHOWN_ROWS}.", html.Div(shown, className="wide"))


PANELS = {
    "slice": ("Measuring the slice", own_figures),
    "pictures": ("Drawing the slice", pictures),
    "days": ("Measuring each day", days),
    "worst": ("Reading the worst rows", worst),
}


def _value(text: str | None) -> html.Td:
    return html.Td(html.Small("missing") if text is None else html.Bdi(visible(text)))
