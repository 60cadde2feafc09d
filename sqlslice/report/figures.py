"""Plotly figures of aggregates, for the report, the dashboard and notebooks."""

import html
import textwrap
from typing import Any

import polars as pl

from sqlslice.display.direction import with_marks
from sqlslice.display.figures import error_title, loss_value
from sqlslice.display.text import visible
from sqlslice.errors import require
from sqlslice.measures.losses import Loss

INK, MUTED, GRID, ALERT = "#1d2733", "#66717f", "#e6e9ee", "#c8402f"
SERIES = ("#c8402f", "#2a6fb0", "#d99114", "#2f8f6f", "#8455a8")
_LABELLED_POINTS, _LABEL_LENGTH, _HOVER_WIDTH = 20, 24, 45  # a range of two dates is 24 long
# The columns of `pruning_stats` that add up to `enumerated`.
FATES = {
    "pruned_size": ("Too small", "#c3cad4"),
    "pruned_score": ("Score bound", "#8e9aab"),
    "pruned_parents": ("Missing parent", "#5b6879"),
    "pruned_p1": ("P1 sizes", "#b5dccd"),
    "pruned_p2": ("P2 previous top", "#74bba1"),
    "pruned_p3": ("P3 unchanged", "#2f8f6f"),
    "pruned_p4": ("P4 approximate", "#d99114"),
    "reused": ("Reused", "#9cc2e5"),
    "evaluated": ("Evaluated", "#2a6fb0"),
}


def size_against_error(slices: pl.DataFrame, error_mean: float) -> Any:
    """Each of `Result.slices` with its interval, above the mean error of all rows."""
    figure = _figure("Rows in the slice", "Mean error")
    for significant, name, colour in ((True, "Confirmed", ALERT), (False, "Unconfirmed", MUTED)):
        if len(part := slices.filter(pl.col("significant") == significant)):
            above, below = part["ci_high"] - part["error_mean"], part["error_mean"] - part["ci_low"]
            figure.add_scatter(
                name=name,
                x=part["size"].to_list(),
                y=part["error_mean"].to_list(),
                mode="markers+text",
                text=[str(rank) if rank <= _LABELLED_POINTS else "" for rank in part["rank"]],
                textfont={"size": 11, "color": "white" if significant else INK},
                marker={
                    "size": 20,
                    "color": colour if significant else "white",
                    "line": {"color": colour, "width": 1.5},
                },
                error_y={
                    "array": above.to_list(),
                    "arrayminus": below.to_list(),
                    "color": colour,
                    "thickness": 1,
                    "width": 0,
                },
                customdata=[_hover(description) for description in part["description"]],
                hovertemplate="%{customdata}<br>%{x:,} rows, mean error %{y:,.4~r}<extra></extra>",
            )
    # A trace rather than a shape, so that it has a legend entry.
    figure.add_scatter(
        name="All rows",
        x=[0, 1.12 * max(slices["size"], default=1)],
        y=[error_mean, error_mean],
        mode="lines",
        line={"color": INK, "width": 1.5, "dash": "dash"},
        hoverinfo="skip",
    )
    return figure


def trend_over_runs(runs: pl.DataFrame, top_slices: pl.DataFrame) -> Any:
    """From the tables of these names: the mean error, and the last run's first slices wherever listed."""
    figure, runs = _figure("Run", "Mean error"), runs.sort("run_id")
    last = top_slices.filter(pl.col("run_id") == runs["run_id"].max())
    leading = last.sort("rank").head(len(SERIES))
    lines = [("All rows", "All rows", INK, runs)] + [
        (
            f"Slice {row['rank']}",
            _hover(row["description"]),
            colour,
            runs.select("run_id").join(
                top_slices.filter(pl.col("where") == row["where"]), "run_id", "left", maintain_order="left"
            ),
        )
        for row, colour in zip(leading.to_dicts(), SERIES, strict=False)
    ]
    for name, description, colour, points in lines:
        figure.add_scatter(
            name=name,
            x=points["run_id"].to_list(),
            y=points["error_mean"].to_list(),
            mode="lines+markers",
            line={"color": colour, "width": 2, "dash": "dash" if points is runs else "solid"},
            marker={"size": 7 if len(runs) <= 40 else 3},
            meta=[description],
            hovertemplate="%{meta[0]}<br>Run %{x}: mean error %{y:,.4~r}<extra></extra>",
        )
    return figure.update_xaxes(dtick=1 if len(runs) <= 12 else None, rangemode="normal", showgrid=False)


def trend_by_day(days: pl.DataFrame, loss: Loss) -> Any:
    """From `Database.trend`: the first kept slices and findings, and all rows."""
    figure = _figure(None, error_title(loss))
    *slices, whole = days.partition_by("where", "name", maintain_order=True)
    slices.sort(key=lambda own: own["name"][0] is None)
    for own, colour in [*zip(slices, SERIES, strict=False), (whole, INK)]:
        first = own.row(0, named=True)
        name = first["name"] or (f"Slice {first['rank']}" if first["rank"] else first["description"])
        figure.add_scatter(
            name=_label(name),
            x=[str(day) for day in own["day"]],
            y=own["error_mean"].to_list(),
            mode="lines+markers",
            line={"color": colour, "width": 2, "dash": "dash" if own is whole else "solid"},
            marker={"size": 4},
            meta=[_hover(first["description"])],
            customdata=_figures_of(own, loss),
            hovertemplate="%{meta[0]}<br>%{x}: %{customdata}<extra></extra>",
        )
    return figure.update_yaxes(tickformat=_tick_format(loss)).update_xaxes(type="date", showgrid=False)


def error_along(bars: pl.DataFrame, loss: Loss) -> dict[str, Any]:
    """From `Explorer.profile`: the error in each bin, in red where that lies in the slice."""
    places, upright = list(range(len(bars))), bars["ordered"].all()
    bins, errors = "xy" if upright else "yx"
    trace = {
        "type": "bar",
        "orientation": "v" if upright else "h",
        bins: places,
        errors: bars["error_mean"].to_list(),
        "marker": {"color": [ALERT if inside else "#b6bfcb" for inside in bars["inside"]]},
        "hovertext": [_hover(text) for text in bars["label_0"]],
        "customdata": _figures_of(bars, loss),
        "hovertemplate": "%{hovertext}<br>%{customdata}<extra></extra>",
    }
    # Plain data, since Plotly's classes take longer to check a figure than it takes to measure.
    layout = _layout(None, None)
    layout |= {"height": 220 if upright else 50 + 17 * len(bars), "showlegend": False, "dragmode": False}
    layout["margin"], layout["font"]["size"] = {"l": 4, "r": 12, "t": 6, "b": 4}, 11
    layout[f"{bins}axis"] |= {
        "tickvals": places,
        "ticktext": list(map(_label, bars["label_0"])),
        "ticklabeloverflow": "allow",
        "showgrid": False,
        "zeroline": False,
        **({"tickangle": -50} if upright else {"autorange": "reversed"}),
    }
    layout[f"{errors}axis"]["tickformat"] = _tick_format(loss)
    return {"data": [trace], "layout": layout}


def pruning_per_level(pruning: pl.DataFrame) -> Any:
    """What became of each level's candidates, from `Result.pruning`."""
    figure = _figure("Share of the level's candidates", None)
    for column, (name, colour) in FATES.items():
        if pruning[column].sum():
            figure.add_bar(
                name=name,
                orientation="h",
                y=[f"Level {level} " for level in pruning["level"]],
                x=(pruning[column] / pruning["enumerated"].clip(1)).to_list(),
                marker_color=colour,
                customdata=pruning[column].to_list(),
                hovertemplate=f"{name}: %{{customdata:,}} (%{{x:.1%}})<extra></extra>",
            )
    figure.update_layout(barmode="stack", legend_traceorder="normal", height=130 + 36 * len(pruning))
    return figure.update_xaxes(tickformat=".0%", range=[0, 1]).update_yaxes(autorange="reversed")


def _figure(x_title: str | None, y_title: str | None) -> Any:
    return require("plotly.graph_objects", "report").Figure(layout=_layout(x_title, y_title))


def _layout(x_title: str | None, y_title: str | None) -> dict[str, Any]:
    axis = {
        "gridcolor": GRID,
        "zerolinecolor": "#c3cad4",
        "rangemode": "tozero",
        "automargin": True,
        "separatethousands": True,
        "ticklabelstandoff": 4,
    }
    title = {"standoff": 10, "font": {"size": 13, "color": MUTED}}
    return {
        "template": {},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "height": 340,
        "margin": {"l": 10, "r": 20, "t": 30, "b": 10},
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hoverlabel": {"bgcolor": "white", "align": "left", "font": {"color": INK}},
        "xaxis": axis | {"title": title | {"text": x_title}},
        "yaxis": axis | {"title": title | {"text": y_title}},
    }


def _tick_format(loss: Loss) -> str:
    return ".3~p" if loss_value(loss.name, 1).endswith("%") else ""


def _figures_of(rows: pl.DataFrame, loss: Loss) -> list[str]:
    return [
        f"{loss_value(loss.name, error)} in {size:,} rows"
        for error, size in rows["error_mean", "size"].rows()
    ]


def as_label(text: str) -> str:
    """Plotly reads some HTML in its labels."""
    return html.escape(with_marks(visible(text)), quote=False)


def _label(text: str) -> str:
    return as_label(text if len(text) <= _LABEL_LENGTH else f"{text[: _LABEL_LENGTH - 1]}…")


def _hover(text: str) -> str:
    return "<br>".join(map(as_label, textwrap.wrap(visible(text), _HOVER_WIDTH, drop_whitespace=False)))
