"""Recomputes the cases' expected scores by trying every slice with enough rows, without sqlslice."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks.harness.arguments import Parser
from benchmarks.harness.cases import CASES
from benchmarks.harness.tables import Table
from benchmarks.harness.workload import PAPER_OPTIONS


def best_scores(rows: pl.DataFrame, depth: int | None) -> list[float]:
    columns = [np.unique(column, return_inverse=True)[1] for column in rows.drop("id", "error", strict=False)]
    errors, support, alpha = rows["error"].to_numpy(), rows.height // 100, PAPER_OPTIONS["alpha"]
    mean = errors.mean()

    def scores(kept: np.ndarray, slices: np.ndarray, first: int, level: int) -> Iterator[float]:
        """Of all that add columns from `first` on to some slices, given the kept rows and their slices."""
        own_errors = errors[kept]
        for place in range(first, len(columns)):
            codes = columns[place][kept]
            cells = slices * (codes.max(initial=0) + 1) + codes
            sizes, sums = np.bincount(cells), np.bincount(cells, own_errors)
            if not (large := sizes >= support).any():
                continue
            lifts = sums[large] / sizes[large] / mean
            yield from alpha * (lifts - 1) - (1 - alpha) * (rows.height / sizes[large] - 1)
            if level != depth:
                inside = large[cells]
                yield from scores(kept[inside], (large.cumsum() - 1)[cells[inside]], place + 1, level + 1)

    found = np.fromiter(scores(np.arange(rows.height), np.zeros(rows.height, int), 0, 1), float)
    return np.sort(found[found > 1e-12])[::-1][: PAPER_OPTIONS["k"]].tolist()


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--cases", CASES, "the cases")
    args = parser.parse_args()
    table = Table("The best scores, and whether harness/cases.py has them.", "case", "scores", "stored")
    for case in map(CASES.__getitem__, args.cases):
        scores = best_scores(pl.read_parquet(case.path(args.data)), case.depth)
        table.row(case.name, " ".join(f"{score:.6f}" for score in scores), case.verdict(scores))


if __name__ == "__main__":
    main()
