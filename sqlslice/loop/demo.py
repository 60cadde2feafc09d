"""A task that runs offline, made from the shipped flights."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from sqlslice import demo
from sqlslice.errors import OptionError


def write_demo(folder: str | os.PathLike[str]) -> Path:
    """Write the demo's task file and data into a folder, and return the task file. Nothing is overwritten."""
    folder = Path(folder).expanduser()
    task, tables = folder / "task.toml", {folder / f"{name}.parquet": rows for name, rows in _split().items()}
    if taken := [path for path in (task, *tables) if path.exists()]:
        raise OptionError(f"{taken[0]} exists already. Give a new or empty folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, rows in tables.items():
            rows.write_parquet(path)
        task.write_bytes(Path(__file__).with_name("demo.toml").read_bytes())
    except OSError as error:
        raise OptionError(f"The demo cannot be written to {folder}: {error}. Give another folder.") from error
    return task


def _split() -> dict[str, pl.DataFrame]:
    flights = pl.read_parquet(demo.flights()).drop("predicted_delay")
    lot = pl.lit(pl.Series(np.random.default_rng(0).random(len(flights))))
    is_scarce = pl.col("month").is_in([6, 7, 12])
    rules = {  # the first that fits
        "validation": lot < 0.2,
        "test": lot < 0.4,
        "train": lot < pl.when(is_scarce).then(0.402).otherwise(0.55),
        "warehouse": lot < 0.65,
        "evenings": (lot < 0.8) & (pl.col("sched_dep_time") >= 1500),
        "newark": pl.col("origin") == "EWR",
        "kennedy": pl.col("origin") == "JFK",
    }
    home = pl.coalesce(
        [*(pl.when(rule).then(pl.lit(name)) for name, rule in rules.items()), pl.lit("warehouse")]
    )
    return {name: flights.filter(home == name) for name in rules}
