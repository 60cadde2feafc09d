"""The time of each measure, and of a whole audit, over that of the default search on the same rows.

The tables are those in models/, as they are and resampled. Reading and binning count on both sides.
"""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.timing import median_of, timed

# For each table: its columns, a baseline, and the losses beside the default.
TABLES: dict[str, tuple[dict[str, Any], str, list[str]]] = {
    "bank": ({"label": "y", "prediction": "p_buggy"}, "p_champion", ["false-discovery", "over-prediction"]),
    "diamonds": ({"label": "price", "prediction": "pred"}, "old", ["relative", "under-prediction"]),
}


def resampled(frame: pl.DataFrame, rows: int) -> pl.DataFrame:
    """Labels are drawn anew, or each repeated row would pass for evidence of a slice."""
    random = np.random.default_rng(0)
    frame = frame.sample(rows, with_replacement=True, seed=0) if rows else frame
    if "pred" in frame.columns:
        label = {"price": frame["pred"] * random.normal(1, 0.1, rows)} if rows else {}
        frame = frame.with_columns(old=frame["pred"] * random.normal(1, 0.02, len(frame)), **label)
    elif rows:
        frame = frame.with_columns(y=frame["p_champion"] > pl.Series(random.random(rows)))
    return frame.with_columns(weight=random.integers(1, 6, len(frame)))


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--tables", TABLES, "the tables")
    parser.sizes("--rows", [0, 2_000_000], "the rows to resample to; 0 is the table as it is")
    args = parser.parse_args()
    for name in args.tables:
        columns, baseline, losses = TABLES[name]
        table = pl.read_parquet(args.data / f"models/{name}.parquet")
        features = table.select(pl.exclude("id", "y", "price", "pred", "^p_.*$")).columns
        for rows in args.rows:
            frame = resampled(table, rows)
            find, audit = (
                partial(timed, call, frame, features=features, **columns)
                for call in (sqlslice.find, sqlslice.audit)
            )
            calls = {
                "weight": partial(find, weight="weight"),
                "baseline": partial(find, baseline=baseline),
                **{loss: partial(find, loss=loss) for loss in losses},
                "audit": audit,
                "audit with baseline": partial(audit, baseline=baseline),
            }
            default, _ = median_of(find)
            ratios = ", ".join(f"{title} {median_of(call)[0] / default:.2f}" for title, call in calls.items())
            print(f"{name}, {len(frame):,} rows: default {default:.2f} s; {ratios}", flush=True)


if __name__ == "__main__":
    main()
