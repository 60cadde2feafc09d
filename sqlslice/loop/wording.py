"""The loop's figures, arranged for the terminal and the dashboard."""

from typing import Any

import polars as pl

from sqlslice.display.text import ABSENT
from sqlslice.errors import on_command_line, option


def database_option() -> str:
    return option("db" if on_command_line.get() else "database")


def money(value: float | None) -> str:
    if value is None:
        return ABSENT
    return f"{value:.2g}" if 0 < value < 0.01 else f"{value:,.2f}"


def change(share: float | None) -> str:
    return ABSENT if share is None else f"{share:+.1%}"


def trends(slices: pl.DataFrame, part: str) -> list[dict[str, Any]]:
    """A line for each slice, with its loss in a part as `loss_0`, `loss_1` and so on, and their `change`."""
    lines = []
    for rounds in slices.partition_by("slice"):
        losses = rounds[f"{part}_loss"].to_list()
        line = rounds.row(-1, named=True) | {f"loss_{number}": loss for number, loss in enumerate(losses)}
        lines.append(line | {"change": losses[-1] / losses[0] - 1 if losses[0] and losses[1:] else None})
    return lines
