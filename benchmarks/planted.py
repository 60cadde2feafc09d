"""How many planted problems come back, from sqlslice, a LightGBM tree on the errors, and pysubgroup.

A problem comes back if a listed slice overlaps it with a Jaccard index of 0.9. Every node of the tree
counts as listed. A confirmed slice is impure if a fifth or more of its rows lie in no problem.
Nothing is timed.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.planting import jaccard, plant, real_features
from benchmarks.harness.tables import Table, print_machine
from benchmarks.peers.error_analysis import subgroup_masks, tree_masks

# Rows, and the range of the problems' lifts.
SETTINGS = {
    "full": (100_000, (3, 8)),
    "20,000 rows": (20_000, (3, 8)),
    "5,000 rows": (5_000, (3, 8)),
    "lift 2 to 3": (100_000, (2, 3)),
    "lift 1.5 to 2": (100_000, (1.5, 2)),
}
PEERS: dict[str, Callable[[pl.DataFrame], list[np.ndarray]]] = {
    "tree": tree_masks,
    "pysubgroup": subgroup_masks,
}


def scores(errors: np.ndarray, mask: np.ndarray) -> bool:
    """Whether a slice scores above 0 at the default alpha. If not, it cannot be listed."""
    return bool(0.98 * (errors[mask].mean() / errors.mean() - 1) > 0.02 * (1 / mask.mean() - 1))


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.option("--tables", 12, "planted tables for each real one", type=int)
    parser.option("--first-seed", 0, "of the planted tables", type=int)
    parser.choice("--settings", SETTINGS, "the sizes and lifts")
    parser.choice("--peers", PEERS, "the other finders")
    parser.add_argument("--misses", action="store_true", help="print each problem that sqlslice misses")
    args = parser.parse_args()
    print_machine()
    real = real_features(args.data)
    columns = [
        "setting",
        "problems",
        "sqlslice",
        *args.peers,
        "of those that score",
        "confirmed slices",
        "impure",
    ]
    table = Table("The share of planted problems that come back.", *columns)
    for setting in args.settings:
        rows, lifts = SETTINGS[setting]
        found: dict[str, list[bool]] = {name: [] for name in ("sqlslice", *args.peers)}
        impure, scoring = list[bool](), list[bool]()
        for name, features in real.items():
            for seed in range(args.first_seed, args.first_seed + args.tables):
                frame, problems = plant(features, rows, seed, lifts)
                result = sqlslice.find(frame, error="error")
                masks = [result.mask(frame, rank).to_numpy() for rank in result.slices["rank"]]
                for finder, hits in found.items():
                    listed = masks if finder == "sqlslice" else PEERS[finder](frame)
                    hits += [any(jaccard(mask, each.mask) >= 0.9 for mask in listed) for each in problems]
                scoring += [scores(frame["error"].to_numpy(), each.mask) for each in problems]
                healthy = ~np.any([each.mask for each in problems], axis=0)
                confirmed = [
                    mask for mask, sure in zip(masks, result.slices["significant"], strict=True) if sure
                ]
                impure += [healthy[mask].mean() >= 0.2 for mask in confirmed]
                if args.misses and not all(hits := found["sqlslice"][-len(problems) :]):
                    print(f"\n{name}, seed {seed}\n{result}")
                    for each, hit in zip(problems, hits, strict=True):
                        lift = frame["error"].filter(each.mask).mean() / result.error_mean
                        print(
                            f"  {'found' if hit else 'MISSED'}: {each.description} "
                            f"({each.mask.sum()} rows, lift {lift:.2f})"
                        )
        shares = (f"{np.mean(hits):.1%}" for hits in found.values())
        table.row(
            setting,
            len(found["sqlslice"]),
            *shares,
            f"{np.mean(found['sqlslice'], where=scoring):.1%}",
            len(impure),
            f"{np.mean(impure):.1%}",
        )


if __name__ == "__main__":
    main()
