"""The experiments of the incremental SliceLine paper, on sqlslice, as tables and plots. The parts are:

rows      added and removed rows, from 1 to 16,384
size      the table replicated 1 to 10 times
levels    enumerated, evaluated and valid slices per level
ablation  the strategies P1 to P4, alone and together

Each update is the first on a newly opened database file, so its time includes reading the stored state.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.cases import CASES, same_scores
from benchmarks.harness.child import CHECKOUT
from benchmarks.harness.tables import Table, duration, print_machine
from benchmarks.harness.timing import median_of, timed
from benchmarks.harness.workload import SMALL_DELTA, Workload, scores_of, scratch_file, update_a_copy, warm_up

DELTA_ROWS = [4**power for power in range(8)]
COPIES = [1, 2, 4, 7, 10]
LEVEL_DELTAS = [SMALL_DELTA, 1_024, 16_384]
COUNTS = ["enumerated", "evaluated", "valid"]
ABLATION: dict[str, dict[str, Any]] = {
    "none": {"strategies": ()},
    "P1": {"strategies": ("P1",)},
    "P2": {"strategies": ("P2",)},
    "P3": {"strategies": ("P3",)},
    "P1 to P3": {},
    "P1 to P4": {"approximate": True},
}
SCRATCH = "search from scratch"


@contextmanager
def panels(path: Path, titles: Sequence[str], y_label: str, share_y: bool = False) -> Iterator[list[Axes]]:
    """Yield one panel for each title, side by side, and then save the picture."""
    figure = Figure(figsize=(max(6, 4.2 * len(titles)), 3.6), layout="constrained")
    axes = list(figure.subplots(1, len(titles), squeeze=False, sharey=share_y)[0])
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize="medium")
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.3)
        panel.set_axisbelow(True)
    axes[0].set_ylabel(y_label)
    yield axes
    handles, labels = axes[0].get_legend_handles_labels()
    if handles:
        figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def draw_lines(panel: Axes, x: list[int], x_label: str, points: list[dict[str, float]]) -> None:
    for name in points[0]:
        panel.plot(x, [point[name] for point in points], marker="o", markersize=4, label=name)
    panel.set_xticks(x, [f"{value:,}" for value in x], fontsize="small")
    panel.set_xlabel(x_label)
    panel.set_ylim(bottom=0)


@contextmanager
def stored_without_last(workload: Workload, rows: int) -> Iterator[tuple[Path, pl.DataFrame]]:
    """Yield a searched database file that lacks the last rows, and those rows."""
    with scratch_file() as path:
        workload.on(workload.rows.head(workload.rows.height - rows)).store(path)
        yield path, workload.rows.tail(rows)


def time_update(stored: Path, **change: Any) -> tuple[float, "sqlslice.Result"]:
    return median_of(lambda: update_a_copy(stored, **change), most=3, budget=0.4)


def search_from_scratch(workload: Workload, stored: Path) -> tuple[float, "sqlslice.Result"]:
    with sqlslice.connect(stored) as db:
        return median_of(lambda: timed(db.find, **workload.search, reuse=False), most=3, budget=1)


def time_both_modes(stored: Path, verb: str, **change: Any) -> dict[str, float]:
    return {
        f"{verb}, exact": time_update(stored, **change)[0],
        f"{verb}, approximate": time_update(stored, **change, approximate=True)[0],
    }


def measure_rows(name: str, workload: Workload) -> list[dict[str, float]]:
    series = [f"{verb}, {mode}" for verb in ("added", "removed") for mode in ("exact", "approximate")]
    table = Table(f"Added and removed rows, {name}.", "rows", *series, SCRATCH)
    points = []
    with stored_without_last(workload, 0) as (whole, _):
        scratch = {SCRATCH: search_from_scratch(workload, whole)[0]}
        for count in DELTA_ROWS:
            with stored_without_last(workload, count) as (stored, added):
                point = time_both_modes(stored, "added", insert=added)
            points.append(point | time_both_modes(whole, "removed", delete=added.select("id")) | scratch)
            table.row(count, *map(duration, points[-1].values()))
    return points


def rows(args: argparse.Namespace) -> None:
    with panels(args.images / "paper-rows.png", args.cases, "seconds") as axes:
        for panel, name in zip(axes, args.cases, strict=True):
            panel.set_xscale("log")
            panel.minorticks_off()
            points = measure_rows(name, CASES[name].workload(args.data).keyed())
            draw_lines(panel, DELTA_ROWS, "rows added or removed", points)


def size(args: argparse.Namespace) -> None:
    name, points = args.cases[0], []
    title = f"Copies of {name}, with {SMALL_DELTA} rows added for each."
    table = Table(title, "copies", "added, exact", "added, approximate", SCRATCH)
    for copies in COPIES:
        workload = CASES[name].workload(args.data, copies).keyed()
        with stored_without_last(workload, SMALL_DELTA * copies) as (stored, added):
            point = time_both_modes(stored, "added", insert=added)
            points.append(point | {SCRATCH: search_from_scratch(workload, stored)[0]})
        table.row(copies, *map(duration, points[-1].values()))
    with panels(args.images / "paper-size.png", [name], "seconds") as [panel]:
        draw_lines(panel, COPIES, "copies of the table", points)


def pruning_by_run(workload: Workload) -> dict[str, pl.DataFrame]:
    with scratch_file() as path:
        runs = {SCRATCH: workload.store(path)[1].pruning}
    for count in LEVEL_DELTAS:
        with stored_without_last(workload, count) as (stored, added):
            runs[f"{count:,} rows added"] = update_a_copy(stored, insert=added)[1].pruning
    return runs


def levels(args: argparse.Namespace) -> None:
    name = args.cases[0]
    runs = pruning_by_run(CASES[name].workload(args.data).keyed())
    table = Table(f"Slices per level, {name}.", "run", "level", "reused", *COUNTS)
    with panels(args.images / "paper-levels.png", list(runs), f"slices, {name}", share_y=True) as axes:
        for panel, (run, pruning) in zip(axes, runs.items(), strict=True):
            for level in pruning.select("level", "reused", *COUNTS).iter_rows():
                table.row(run, *level)
            for place, count in enumerate(COUNTS):
                panel.bar(pruning["level"] + (place - 1) * 0.28, pruning[count], width=0.28, label=count)
            panel.set(yscale="symlog", xlabel="level", xticks=pruning["level"].to_list())


def measure_ablation(workload: Workload) -> dict[str, tuple[float, "sqlslice.Result"]]:
    with stored_without_last(workload, 0) as (whole, _):
        runs = {SCRATCH: search_from_scratch(workload, whole)}
    with stored_without_last(workload, SMALL_DELTA) as (stored, added):
        return runs | {name: time_update(stored, insert=added, **mode) for name, mode in ABLATION.items()}


def ablation(args: argparse.Namespace) -> None:
    title = f"Strategies, for {SMALL_DELTA} added rows."
    table = Table(title, "case", "strategies", "time", "slices evaluated", "same scores as from scratch")
    with panels(args.images / "paper-ablation.png", args.cases, "seconds") as axes:
        for panel, name in zip(axes, args.cases, strict=True):
            runs = measure_ablation(CASES[name].workload(args.data).keyed())
            for run, (seconds, result) in runs.items():
                same = same_scores(scores_of(result), scores_of(runs[SCRATCH][1]))
                evaluated = result.pruning["evaluated"].sum()
                table.row(name, run, duration(seconds), evaluated, "yes" if same else "NO")
            panel.bar(["scratch", *ABLATION], [seconds for seconds, _ in runs.values()])
            panel.tick_params(axis="x", labelsize="small", labelrotation=30)


PARTS = {part.__name__: part for part in (rows, size, levels, ablation)}


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--parts", PARTS, "the parts to run")
    text = "the cases; `size` and `levels` take the first"
    parser.option("--cases", ["adult-unlimited", "covtype-2"], text, nargs="+", choices=list(CASES))
    parser.option("--images", CHECKOUT / "docs" / "images", "the folder for the plots", type=Path)
    args = parser.parse_args()
    args.images.mkdir(parents=True, exist_ok=True)
    print_machine()
    warm_up()
    for part in args.parts:
        PARTS[part](args)


if __name__ == "__main__":
    main()
