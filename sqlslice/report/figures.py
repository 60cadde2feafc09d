"""Plotly figures of aggregates, for the report, the dashboard and notebooks."""

import html
from typing import Any

import polars as pl

from sqlslice.display.text import predicate_lines
from sqlslice.errors import require

INK, MUTED, GRID, ALERT = "#1d2733", "#66717f", "#e6e9ee", "#c8402f"
SERIES = ("#c8402f", "#2a6fb0", "#d99114", "#2f8f6f", "#8455a8")
_LABELLED_POINTS = 20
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


def _figure(x_title: str, y_title: str | None) -> Any:
    axis = {
        "gridcolor": GRID,
        "zerolinecolor": "#c3cad4",
        "rangemode": "tozero",
        "automargin": True,
        "separatethousands": True,
        "ticklabelstandoff": 4,
    }
    title = {"standoff": 10, "font": {"size": 13, "color": MUTED}}
    return require("plotly.graph_objects", "report").Figure(
        layout={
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
    )


def _hover(description: str) -> str:
    """Plotly reads some HTML in its labels."""
    return "<br>".join(html.escape(line, quote=False) for line in predicate_lines(description))
