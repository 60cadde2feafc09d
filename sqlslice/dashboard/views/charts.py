"""The loop's charts, as plain Plotly figures."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from sqlslice.report.figures import as_label

Figure = dict[str, Any]

COLORS = (
    *("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777", "#0891b2"),
    *("#ca8a04", "#4f46e5", "#65a30d", "#b91c1c", "#0f766e", "#78716c"),
)
INK, GREY, GRID = "#1e293b", "#94a3b8", "#eef1f5"
MAX_LINES = 8


def color(position: int) -> str:
    return COLORS[position % len(COLORS)]


def losses_by_round(rounds: pl.DataFrame, loss: str) -> Figure:
    lines = [
        _line(rounds["round"], rounds[f"{part}_loss"], part, shade)
        for part, shade in (("validation", INK), ("train", GREY))
    ]
    return _figure(lines, _round_axis(rounds), _axis(f"Mean {loss} loss"), showlegend=True)


def slices_by_round(rounds: pl.DataFrame, slices: pl.DataFrame, part: str) -> Figure:
    """The slices that are worst now, each labelled with its number."""
    loss = f"{part}_loss"
    latest = slices.filter(pl.col("round") == pl.max("round")).drop_nulls(loss).top_k(MAX_LINES, by=loss)
    lines = [_line(rounds["round"], rounds[loss], "all rows", INK, dash="dot")]
    for number, description in latest.sort(loss, descending=True)["slice", "description"].iter_rows():
        own = slices.filter(slice=number)
        lines.append(_line(own["round"], own[loss], f"S{number}", color(number - 1), about=description))
    legend = {"font": {"size": 11}, "itemwidth": 30, "tracegroupgap": 0}
    return _figure(lines, _round_axis(rounds), _axis(f"Mean {part} loss"), showlegend=True, legend=legend)


def path(rounds: pl.DataFrame, across: str, title: str, shade: str) -> Figure:
    """The overall test loss against another figure, round by round."""
    trace = _line(rounds[across], rounds["test_loss"], "test loss", shade) | {
        "mode": "lines+markers+text",
        "text": [str(number) for number in rounds["round"]],
        "textfont": {"color": "white", "size": 11},
        "marker": {"size": 20, "opacity": 1},
        "cliponaxis": False,
        "hovertemplate": f"Round %{{text}}<br>{title}: %{{x:,.4~r}}<br>Loss: %{{y:,.4~r}}<extra></extra>",
    }
    return _figure([trace], _axis(title), _axis("Overall test loss"))


def draws_by_source(lines: pl.DataFrame, sources: Sequence[str]) -> Figure:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "name": as_label(source),
            "x": (own := lines.filter(source=source))["share"].to_list(),
            "y": own["strategy"].to_list(),
            "marker": {"color": color(position)},
            "texttemplate": "%{x:.0%}",
            "textposition": "inside",
            "insidetextanchor": "middle",
            "textangle": 0,
            "hovertemplate": "%{fullData.name}: %{x:.1%}<extra></extra>",
        }
        for position, source in enumerate(sources)
    ]
    shares = _axis("Share of the drawn rows") | {"tickformat": ".0%", "range": [0, 1], "dtick": 0.25}
    style = {"barmode": "stack", "uniformtext": {"mode": "hide", "minsize": 10}, "showlegend": True}
    style["legend"] = {"traceorder": "normal", "font": {"size": 11}}
    return _figure(bars, shares, {"autorange": "reversed", "automargin": True, "ticksuffix": " "}, **style)


def _line(x: pl.Series, y: pl.Series, name: str, shade: str, dash: str = "solid", about: str = "") -> Figure:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "x": x.to_list(),
        "y": y.to_list(),
        "name": name,
        "line": {"color": shade, "width": 2, "dash": dash},
        "marker": {"size": 7},
        "hovertext": as_label(about),
        "hovertemplate": f"{name}: %{{y:,.4~r}}{'<br>%{hovertext}' if about else ''}<extra></extra>",
    }


def _axis(title: str) -> Figure:
    return {
        "title": {"text": title, "standoff": 8},
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "tickformat": ",~r",
    }


def _round_axis(rounds: pl.DataFrame) -> Figure:
    return _axis("Round") | {"dtick": 1 + len(rounds) // 15, "range": [-0.2, max(len(rounds) - 1, 1) + 0.2]}


def _figure(traces: list[Figure], across: Figure, up: Figure, **layout: Any) -> Figure:
    defaults = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#475569"},
        "margin": {"l": 8, "r": 12, "t": 12, "b": 8},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "dragmode": False,
    }
    return {"data": traces, "layout": defaults | {"xaxis": across, "yaxis": up} | layout}
