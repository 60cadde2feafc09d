"""How often an audit reports a fault where there is none, and how often a planted one comes back whole.

Features and predictions are those of bank and diamonds in models/, and labels are drawn anew. A fault is
planted on 2% to 30% of the rows. It is whole if a finding of its kind has a Jaccard index of 0.9 with it.
Nothing is timed.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import duckdb
import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.planting import jaccard, problems_in

SHARES = 0.02, 0.3
WHOLE = 0.9
Array, Random = np.ndarray, np.random.Generator
# From the true means of the rows: the labels, the predictions and any baseline.
Columns = dict[str, Array]


def shifted(probability: Array, log_odds: Array | float) -> Array:
    return 1 / (1 + (1 / probability - 1) * np.exp(-log_odds))


def calibrated(truth: Array, random: Random, rate: float | None = None) -> Columns:
    truth = truth * rate / truth.mean() if rate else truth
    return {"label": (random.random(len(truth)) < truth).astype(int), "prediction": truth}


def unbiased(truth: Array, random: Random, spread: float = 0.15) -> Columns:
    """The noise is skewed, and grows with the prediction."""
    return {"label": truth * random.lognormal(-(spread**2) / 2, spread, len(truth)), "prediction": truth}


def counts(truth: Array, random: Random) -> Columns:
    truth = truth / truth.mean() / 2
    return {"label": random.poisson(truth).astype(float), "prediction": truth}


def two_classifiers(truth: Array, random: Random, rate: float | None = None) -> Columns:
    label, truth = calibrated(truth, random, rate).values()
    new, old = (shifted(truth, random.normal(0, 0.2, len(truth))) for _ in range(2))
    return {"label": label, "prediction": new, "baseline": old}


def two_regressors(truth: Array, random: Random) -> Columns:
    new, old = (truth * random.normal(1, 0.05, len(truth)) for _ in range(2))
    return unbiased(truth, random) | {"prediction": new, "baseline": old}


class Case(NamedTuple):
    table: str
    draw: Callable[[Array, Random], Columns]
    kind: str | None = None  # of the planted fault
    spoil: Callable[[Array, Random], Array] | None = None  # turns right predictions into faulty ones


OVER, UNDER, WORSE = "over-prediction", "under-prediction", "worse-than-baseline"
CASES = {
    "calibrated": Case("bank", calibrated),
    "calibrated-rare": Case("bank", partial(calibrated, rate=0.005)),
    "unbiased": Case("diamonds", unbiased),
    "unbiased-skewed": Case("diamonds", partial(unbiased, spread=1)),
    "unbiased-counts": Case("diamonds", counts),
    "equal-classifiers": Case("bank", two_classifiers),
    "equal-classifiers-rare": Case("bank", partial(two_classifiers, rate=0.005)),
    "equal-regressors": Case("diamonds", two_regressors),
    "four-times": Case("bank", calibrated, OVER, lambda p, _: np.minimum(4 * p, 0.99)),
    "odds-up": Case("bank", calibrated, OVER, lambda p, _: shifted(p, np.log(4))),
    "odds-down": Case("bank", calibrated, UNDER, lambda p, _: shifted(p, -np.log(4))),
    "scaled-up": Case("diamonds", unbiased, OVER, lambda p, _: 1.3 * p),
    "offset-down": Case("diamonds", unbiased, UNDER, lambda p, _: p - 600),
    "worse-odds": Case("bank", two_classifiers, WORSE, lambda p, _: shifted(p, 2)),
    "worse-noise": Case(
        "bank", two_classifiers, WORSE, lambda p, random: shifted(p, random.normal(0, 2.5, len(p)))
    ),
    "worse-regressor": Case(
        "diamonds", two_regressors, WORSE, lambda p, random: p * random.normal(1, 0.4, len(p))
    ),
}


def trial(case: Case, features: pl.DataFrame, truth: Array, seed: int, show: bool = False) -> bool:
    """Whether the audit is right: it reports no fault, or the planted one whole."""
    random = np.random.default_rng(seed)
    columns, problem = case.draw(truth, random), next(problems_in(features, random, SHARES))
    if case.spoil:
        columns["prediction"] = np.where(
            problem.mask, case.spoil(columns["prediction"], random), columns["prediction"]
        )
    frame = features.with_columns(**{name: pl.Series(values) for name, values in columns.items()})
    faults = sqlslice.audit(frame, **{name: name for name in columns}).findings.filter("fault")
    rows, wheres = frame.with_row_index("place"), faults.filter(kind=case.kind or "")["where"]
    selected = (
        duckdb.from_arrow(rows).filter(where).select("place").fetchnumpy()["place"] for where in wheres
    )
    overlaps = [jaccard(np.isin(rows["place"], own), problem.mask) for own in selected]
    right = max(overlaps, default=0) >= WHOLE if case.kind else faults.is_empty()
    if show and not right:
        planted = f"{problem.description} ({problem.mask.sum():,} rows)" if case.kind else "nothing"
        print(
            f"  seed {seed}, planted {planted}",
            *(f"    {row[0]}: {row[2]}" for row in faults.rows()),
            sep="\n",
        )
    return bool(right)


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--cases", CASES, "what to simulate")
    parser.option("--trials", 40, "for each case", type=int)
    parser.add_argument("--show", action="store_true", help="print the faults of each trial that goes wrong")
    args = parser.parse_args()
    bank, diamonds = (pl.read_parquet(args.data / f"models/{name}.parquet") for name in ("bank", "diamonds"))
    tables = {
        "bank": (bank.select(pl.exclude("id", "y", "^p_.*$")), bank["p_champion"].to_numpy()),
        "diamonds": (diamonds.select(pl.exclude("id", "price", "pred")), diamonds["pred"].to_numpy()),
    }
    for name in args.cases:
        case = CASES[name]
        right = sum(trial(case, *tables[case.table], seed, args.show) for seed in range(args.trials))
        outcome = f"{right} whole" if case.kind else f"{args.trials - right} with a fault"
        print(f"{name}: {outcome} in {args.trials} audits", flush=True)


if __name__ == "__main__":
    main()
