"""Acquisition: each strategy's cost over the linear program's bound, and the time that buying takes.

python -m benchmarks.acquisition --data FOLDER
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from sqlslice.tailoring import STRATEGIES, Source, acquire, preview, simulate

WANTED = 200
FLIGHT_SLICES = [
    "origin = 'JFK' AND month >= 6",
    "origin = 'EWR' AND hour >= 17",
    "month BETWEEN 6 AND 7 AND hour >= 15",
    "distance < 500 AND origin = 'LGA'",
    "distance >= 2000",
]


def flights_by_carrier(data, priced):
    flights = pl.read_parquet(data / "raw" / "flights.parquet").with_row_index("flight_id")
    flights = flights.select("flight_id", "carrier", "origin", "month", "hour", "distance")
    parts = sorted(flights.partition_by("carrier", as_dict=True).items())
    costs = np.random.default_rng(0).uniform(0.5, 3, len(parts)).round(2) if priced else np.ones(len(parts))
    sources = [Source(rows, name, cost) for ((name,), rows), cost in zip(parts, costs, strict=True)]
    return dict.fromkeys(FLIGHT_SLICES, WANTED), sources


def generated(shares, costs, rows=20_000, overlap=False, filterable=()):
    """A source for each line of shares. Slices are independent with `overlap`, else disjoint."""
    generator, sources = np.random.default_rng(1), []
    for number, (line, cost) in enumerate(zip(shares, costs, strict=True)):
        at, ends = np.arange(rows) / rows, np.cumsum(line)
        flags = [
            generator.permutation(at < share) if overlap else (end - share <= at) & (at < end)
            for share, end in zip(line, ends, strict=True)
        ]
        frame = pl.DataFrame({f"s{slice_}": flag for slice_, flag in enumerate(flags)})
        frame = frame.with_row_index("row", number * rows)
        sources.append(Source(frame, f"source {number}", cost, filterable=number in filterable))
    return {f"s{slice_}": WANTED for slice_ in range(len(shares[0]))}, sources


def scenarios(data):
    generator = np.random.default_rng(2)
    specialists = [*np.eye(3) * 0.35, [0.33] * 3]
    skewed, prices = generator.dirichlet([0.5] * 7, 8)[:, :5], generator.uniform(0.5, 3, 8).round(2)
    rare = generator.uniform(0.005, 0.08, (6, 4))
    return {
        "flights by carrier, equal costs": flights_by_carrier(data, priced=False),
        "flights by carrier, costs 0.5 to 3": flights_by_carrier(data, priced=True),
        "3 sources with 35% of one slice, 1 with 33% of each": generated(specialists, [1] * 4, overlap=True),
        "the same, no row in two slices": generated(specialists, [1] * 4),
        "8 skewed sources, 5 slices, costs 0.5 to 3": generated(skewed, prices),
        "6 sources, 4 rare slices, one filters at cost 8": generated(
            rare, [8, 1, 1, 1, 1, 1], overlap=True, filterable=[0]
        ),
    }


def print_costs(data, seeds):
    print(f"Cost over the bound: mean ± standard error of {seeds} seeds, {WANTED} rows per slice\n")
    print(f"| sources | bound | {' | '.join(STRATEGIES)} |\n|---|{'--:|' * (len(STRATEGIES) + 1)}")
    for name, (quotas, sources) in scenarios(data).items():
        bound = preview(quotas, sources).cost
        runs = simulate(quotas, sources, seed=range(seeds)).unique(["strategy", "seed"])
        if runs["missing"].sum():
            raise SystemExit(f"A quota stayed open in {name!r}, so the costs do not compare.")
        ratios = [runs.filter(strategy=strategy)["total_cost"].to_numpy() / bound for strategy in STRATEGIES]
        cells = [f"{ratio.mean():.3f} ± {ratio.std(ddof=1) / seeds**0.5:.3f}" for ratio in ratios]
        print(f"| {name} | {bound:,.0f} | {' | '.join(cells)} |", flush=True)


def write_large_source(path, number, rows):
    """Ten columns. Each source is rich in one of five groups."""
    generator = np.random.default_rng(number)
    chances = np.where(np.arange(5) == number % 5, 0.6, 0.1)
    pl.DataFrame(
        {
            "group_": generator.choice(5, rows, p=chances),
            **{f"measure_{n}": generator.normal(size=rows) for n in range(3)},
            **{f"count_{n}": generator.integers(0, 10 ** (n + 2), rows) for n in range(3)},
            **{
                f"code_{n}": pl.Series([f"code {code}" for code in range(50)]).sample(
                    rows, with_replacement=True, seed=3 * number + n
                )
                for n in range(3)
            },
        }
    ).write_parquet(path)


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_times(rows, repeats):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"source_{number}.parquet") for number in range(10)]
        for number, path in enumerate(paths):
            write_large_source(path, number, rows)
        sources = [Source(path, path.stem, cost=1 + number / 100) for number, path in enumerate(paths)]
        quotas = {f"group_ = {group}": rows // 50 for group in range(5)}

        def read():
            for path in paths:
                duckdb.read_parquet(str(path)).to_arrow_table()

        reading = seconds(read, repeats)
        print(f"\n{rows // 10:,} rows from ten Parquet sources of {rows:,} rows: median of {repeats} runs\n")
        print("| step | seconds | times one read |\n|---|--:|--:|")
        print(f"| read every source once, with DuckDB into Arrow | {reading:.2f} | 1.0 |")
        for strategy in STRATEGIES:
            buying = seconds(lambda strategy=strategy: acquire(quotas, sources, strategy), repeats)
            print(f"| `{strategy}` | {buying:.2f} | {buying / reading:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with raw/flights.parquet")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of each source in the timing")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print_costs(options.data, options.seeds)
    print_times(options.rows, options.repeats)


if __name__ == "__main__":
    main()
