"""The loop's figures, arranged for the terminal and the dashboard."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl

from sqlslice.display.text import ABSENT, number
from sqlslice.errors import on_command_line, option

ANY_ROW, ALL_ROWS = "true", "all rows"  # the condition that every row meets, and its description
FORECAST_LEGEND = (
    "A gain is a fall in mean validation loss. At random: the estimate for the same money on any rows."
)
GAINS_LEGEND = f"{FORECAST_LEGEND} The interval holds the true gain with 95% confidence."


def database_option() -> str:
    return option("db" if on_command_line.get() else "database")


def money(value: float | None) -> str:
    if value is None:
        return ABSENT
    return f"{value:.2g}" if 0 < value < 0.01 else f"{value:,.2f}"


def price(value: float) -> str:
    """With all the digits that it was given with."""
    return f"{value:,.2f}" if round(value, 2) == value else np.format_float_positional(value)


def distinguishing(values: Iterable[float | None]) -> Callable[[float | None], str]:
    """Formats as `number` does, with up to three more digits if two of the values would read the same."""
    known = {value for value in values if value}

    def show(value: float | None, extra: int) -> str:
        text = number(value)
        if not (value and extra):
            return text
        return (
            f"{value:.{2 + extra}e}" if "e" in text else f"{value:,.{len(text.partition('.')[2]) + extra}f}"
        )

    extra = max(range(4), key=lambda extra: len({show(value, extra) for value in known}))
    return lambda value: show(value, extra)


def verdict(helps: bool) -> str:
    return "help" if helps else "will not help"


def interval(row: dict[str, Any]) -> str:
    return ABSENT if row["ci_low"] is None else f"{number(row['ci_low'])} to {number(row['ci_high'])}"


def change(share: float | None) -> str:
    return ABSENT if share is None else f"{share:+.1%}"


def trends(slices: pl.DataFrame, part: str) -> list[dict[str, Any]]:
    """A line for each slice, with a part's losses as the texts `loss_0`, `loss_1`, …, and `change`."""
    lines = []
    for rounds in slices.partition_by("slice"):
        losses = rounds[f"{part}_loss"].to_list()
        show = distinguishing(losses)
        line = rounds.row(-1, named=True) | {f"loss_{n}": show(loss) for n, loss in enumerate(losses)}
        lines.append(line | {"change": losses[-1] / losses[0] - 1 if losses[0] and losses[1:] else None})
    return lines
