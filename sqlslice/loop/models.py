"""A fitted model: what it predicts, and how wrong it is on each row."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sqlslice.errors import OptionError, SqlsliceError
from sqlslice.execution.connection import scratch_session
from sqlslice.loop.encoding import Encoding, codes
from sqlslice.loop.layout import Layout
from sqlslice.loop.task import Data
from sqlslice.options import split_options
from sqlslice.readers import ReadOptions

LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Model:
    """A fitted `estimator`. For classification it predicts positions in `classes`."""

    estimator: Any
    layout: Layout
    encoding: Encoding | None  # None if the estimator takes the columns as they are
    classes: list[str] | None

    def predict(self, data: object, **options: Any) -> pl.Series:
        """The prediction for each row of any data that has the features; classes come as text."""
        [reading] = split_options(options, ReadOptions)
        layout, given = self.layout, Data.model_construct(data=data, **vars(reading))
        with scratch_session() as session, given.opened(session, list(layout.kinds), layout.types) as extract:
            rows = session.arrow("loop/inputs", layout=layout, relation=extract.relation, stored=False)
        with estimator_failures():
            predicted = self.estimator.predict(self.inputs(pl.DataFrame(rows)))
        return pl.Series(
            layout.target, predicted if self.classes is None else np.take(self.classes, predicted)
        )

    def inputs(self, rows: pl.DataFrame) -> Any:
        if self.encoding is not None:
            return self.encoding.matrix(rows)
        columns = [rows.get_column(name) for name in self.layout.kinds]
        dated = [
            (column * 1e6).cast(pl.Int64, strict=False).cast(pl.Datetime("us")) if kind == "date" else column
            for column, kind in zip(columns, self.layout.kinds.values(), strict=True)
        ]
        return pl.DataFrame(dated).to_pandas()

    def targets(self, rows: pl.DataFrame) -> np.ndarray:
        """A class that training has not seen is -1."""
        values = rows.get_column(self.layout.target)
        return (values if self.classes is None else codes(values, self.classes).fill_null(-1)).to_numpy()

    def losses(self, rows: pl.DataFrame, loss: str) -> np.ndarray:
        predict = self.estimator.predict_proba if loss == "log" else self.estimator.predict
        with estimator_failures():
            predicted = predict(self.inputs(rows))
        return _losses(self.targets(rows), predicted if loss == "log" else np.ravel(predicted), loss)


def constant_losses(targets: pl.Series, groups: np.ndarray, loss: str) -> np.ndarray:
    """Each row's loss if all rows of its group get the one prediction that suits them best."""
    if loss in ("squared", "absolute"):
        best = pl.col("y").mean() if loss == "squared" else pl.col("y").median()
        predicted = pl.DataFrame({"y": targets, "group": groups}).select(best.over("group"))
        return _losses(targets.to_numpy(), predicted.to_series().to_numpy(), loss)
    truth = targets.rank("dense").to_numpy().astype(int) - 1
    counts = np.zeros((groups.max() + 1, truth.max() + 1))
    np.add.at(counts, (groups, truth), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    return _losses(truth, (shares if loss == "log" else shares.argmax(axis=1))[groups], loss)


def _losses(truth: np.ndarray, predicted: np.ndarray, loss: str) -> np.ndarray:
    if loss == "log":
        given = np.where(truth < 0, 0, predicted[np.arange(len(truth)), truth].astype(float))
        return np.abs(np.log(given.clip(LEAST_PROBABILITY, 1)))
    if loss == "zero-one":
        return (predicted != truth).astype(float)
    return np.abs(predicted - truth) ** (2 if loss == "squared" else 1)


@contextmanager
def estimator_failures() -> Iterator[None]:
    try:
        yield
    except SqlsliceError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise OptionError(f"The model failed: {reason}. Check its parameters and the features.") from error
