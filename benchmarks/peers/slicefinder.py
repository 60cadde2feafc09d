"""Fit a `Slicefinder`: that of the `sliceline` package, or ours, which differs by one import."""

import importlib
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.harness.child import emit
from benchmarks.harness.timing import median_of, timed

SLICELINE = "sliceline.slicefinder"
SQLSLICE = "sqlslice.estimator"
WARM_UP_ROWS = 500


def fit(module: str, path: Path, parameters: dict[str, Any]) -> None:
    """Emit the median `seconds` of a fit on a Parquet table of codes, its `scores` and its `slices`."""
    slicefinder = importlib.import_module(module).Slicefinder
    features = pd.read_parquet(path)
    errors = features.pop("error").to_numpy()
    warm_up = parameters | {"max_l": 2, "min_sup": 5}  # Lets numba compile.
    slicefinder(**warm_up, verbose=False).fit(features[:WARM_UP_ROWS], errors[:WARM_UP_ROWS])
    seconds, fitted = median_of(lambda: timed(slicefinder(**parameters, verbose=False).fit, features, errors))
    emit(
        seconds=seconds,
        scores=[float(statistics["slice_score"]) for statistics in fitted.top_slices_statistics_],
        slices=[[None if code is None else int(code) for code in row] for row in fitted.top_slices_],
    )
