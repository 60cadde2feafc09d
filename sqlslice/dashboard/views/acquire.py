"""Step 3: where the wanted rows are, what each strategy would pay, and the purchase."""

from typing import Any

import polars as pl
from dash import dcc, html

from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.dashboard.snapshot import LoopState, Snapshot
from sqlslice.dashboard.views import charts
from sqlslice.dashboard.views.parts import (
    Column,
    Row,
    bar,
    button,
    card,
    column,
    empty,
    graph,
    link,
    notes,
    prompt,
    side_by_side,
    table,
    words,
)
from sqlslice.display.text import count, share
from sqlslice.errors import counted
from sqlslice.loop.wording import FORECAST_LEGEND, money, price, verdict
from sqlslice.tailoring import STRATEGIES, Purchase

PURCHASE_COLUMNS = [
    column("Source", "source", words, "words"),
    column("Price", "price", price),
    column("Rows drawn", "drawn", count),
    column("Rows added", "added", count),
    column("Cost", "cost", money),
]
FORECAST_COLUMNS = [
    column("Slice", "description", words, "words"),
    column("Train rows", "train_rows", count),
    column("Validation loss", "validation_loss"),
    column(
        "More rows",
        "helps",
        lambda helps: html.Span(verdict(helps), className=f"badge {'good' if helps else 'doubtful'}"),
    ),
    column("Wanted", "wanted", count),
    column("Expected gain", "expected_gain"),
    column("At random", "random_gain"),
]


def view(controller: LoopController, snapshot: Snapshot) -> Any:
    progress, search = snapshot.loop_progress, snapshot.search
    if progress.purchase is not None:
        return _receipt(progress, progress.purchase, controller.loop.task.keep)
    if progress.rounds.is_empty():
        return empty(
            "No model yet", "Rows are bought for a model's weak slices.", link("Go to Train", "train")
        )
    to_find = link("Go to Find", "find")
    if search.result is None:
        return empty("Nothing to buy yet", "Find this model's slices first.", to_find)
    if not (preview := progress.cache.get("preview")):
        about = "Looking costs nothing. If a source failed, put it right and look again."
        return card("What the sources hold", about, button("Look at the sources", "preview", style="plain"))
    forecast = card(
        "What to expect", FORECAST_LEGEND, table("forecast", FORECAST_COLUMNS, preview["forecast"])
    )
    if preview["why_not"]:
        return [prompt(preview["why_not"], to_find), forecast]
    quotas = [row for row in preview["forecast"] if row["wanted"]]
    return [
        forecast,
        _shares(controller, preview, quotas),
        side_by_side(_comparison(controller, progress), _order(controller, progress), widths="3fr 1fr"),
    ]


def _shares(controller: LoopController, preview: Row, quotas: list[Row]) -> html.Div:
    shares = {(line["quota"], line["source"]): line for line in preview["shares"]}
    most = max(line["share"] for line in shares.values()) or 1

    def source(priced: Any) -> Column:
        def cell(row: Row) -> Any:
            line = shares.get((row["where"], priced.name))
            return line and html.Span(
                [share(line["share"]), html.Small(count(line["matching"]))],
                className="heat",
                style={"--heat": round(line["share"] / most, 2)},
            )

        terms = f"{price(priced.cost)} a {'match' if priced.filterable else 'row'}"
        return Column([priced.name, html.Small(terms)], cell, "figure named")

    columns = [column("Slice", "description", words, "words"), column("Wanted", "wanted", count)]
    lacking = [
        f"All sources together lack {counted(rows, 'row')} for {quota['description']}."
        for quota in quotas
        if (rows := preview["unmet"].get(quota["where"]))
    ]
    about = "The share and number of matching rows, among those still for sale."
    sources = map(source, controller.loop.task.sources)
    shown, again = (
        table("shares", [*columns, *sources], quotas),
        button("Look again", "preview", style="plain"),
    )
    return card("Each slice's share in each source", about, shown, notes(lacking), again)


def _comparison(controller: LoopController, progress: LoopState) -> html.Div:
    title = ["Compare strategies", html.Span("Simulation: nothing is spent", className="badge doubtful")]
    lines = pl.DataFrame(progress.cache.get("simulation"))
    chosen = lines["strategy"].unique().to_list() if len(lines) else list(STRATEGIES)
    choice = dcc.Checklist(list(STRATEGIES), chosen, id={"choice": "compared"}, inline=True)
    controls = html.Div([choice, button("Simulate", "simulate", style="plain")], className="row")
    if lines.is_empty():
        return card(title, None, controls, html.P("Simulate to see what each would pay.", className="blank"))
    totals = lines.group_by("strategy", maintain_order=True).agg(
        pl.sum("drawn"), pl.first("total_cost", "missing")
    )
    most = max(totals["total_cost"]) or 1
    columns = [
        column("Strategy", "strategy", str, "words"),
        column("Cost", "total_cost", lambda cost: bar(cost / most, money(cost))),
        column("Drawn", "drawn", count),
        column("Missing", "missing", count),
    ]
    draws = graph(
        charts.draws_by_source(lines, [priced.name for priced in controller.loop.task.sources]), 225
    )
    return card(
        title,
        None,
        controls,
        side_by_side(table("simulation", columns, totals.to_dicts()), draws, widths="4fr 5fr"),
    )


def _order(controller: LoopController, progress: LoopState) -> html.Div:
    limit = progress.spending_limit
    facts = {
        "Least expected cost": money(progress.cache["preview"]["cost"]),
        "Spending limit": "none" if limit is None else money(limit),
    }
    listed = html.Dl([part for name, value in facts.items() for part in (html.Dt(name), html.Dd(value))])
    strategy = dcc.RadioItems(
        list(STRATEGIES), controller.loop.task.strategy, id={"choice": "strategy"}, persistence=True
    )
    return card(
        "Buy", None, listed, strategy, button("Buy and add to training", "buy", progress.etag, "spend")
    )


def _receipt(progress: LoopState, purchase: Purchase, keep: str) -> list[Any]:
    lines = progress.purchases.filter(round=len(progress.rounds))
    title = f"Bought {counted(int(lines['added'].sum()), 'row')} for {money(purchase.cost)}"
    added = " and added" if keep == "paid" else "; only wanted ones are added"
    about = f"With the strategy {lines['strategy'][0]}. Every drawn row is paid for{added}."
    return [
        prompt("The rows are in the training data.", link("Go on to Train", "train")),
        card(title, about, table("receipt", PURCHASE_COLUMNS, lines.to_dicts()), notes(purchase.notes)),
    ]
