"""A fitted model: what it predicts, and how wrong it is on each row."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sqlslice.errors import OptionError, SqlsliceError
from sqlslice.execution.connection import scratch_session
from sqlslice.execution.session import Session
from sqlslice.features.columns import Column
from sqlslice.loop.encoding import Encoding, codes
from sqlslice.loop.layout import Layout
from sqlslice.loop.task import Data
from sqlslice.measures.losses import LOSSES, loss_of
from sqlslice.measures.task import Task
from sqlslice.options import split_options
from sqlslice.readers import ReadOptions
from sqlslice.tasks.terms import with_terms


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

    def losses(self, session: Session, rows: pl.DataFrame, loss: str) -> np.ndarray:
        predict = self.estimator.predict_proba if needs_probabilities(loss) else self.estimator.predict
        with estimator_failures():
            predicted = predict(self.inputs(rows))
        return _losses(session, self.targets(rows), predicted, loss)


def problem_of(loss: str) -> str:
    return "regression" if LOSSES[loss].reads == "numbers" else "classification"


def needs_probabilities(loss: str) -> bool:
    return LOSSES[loss].reads == "probabilities"


def default_loss(problem: str, has_probabilities: bool) -> str:
    if problem == "regression":
        return _task("numbers").default_loss
    return _task("probabilities" if has_probabilities else "decisions").default_loss


def constant_losses(session: Session, targets: pl.Series, groups: np.ndarray, loss: str) -> np.ndarray:
    """Each row's loss if all rows of its group get the one prediction that suits them best."""
    if problem_of(loss) == "regression":
        best = pl.col("y").median() if loss == "absolute" else pl.col("y").mean()
        predicted = pl.DataFrame({"y": targets, "group": groups}).select(best.over("group"))
        return _losses(session, targets.to_numpy(), predicted.to_numpy(), loss)
    truth = targets.rank("dense").to_numpy().astype(int) - 1
    counts = np.zeros((groups.max() + 1, truth.max() + 1))
    np.add.at(counts, (groups, truth), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    return _losses(
        session, truth, (shares if needs_probabilities(loss) else shares.argmax(axis=1))[groups], loss
    )


def _task(reads: str, classes: int = 0) -> Task:
    """The task of the columns `label` and `prediction`. A class is a position, or -1 if it is unseen."""
    task = {
        "numbers": Task("number", "number"),
        "decisions": Task("class", "class"),
        "probabilities": Task("class", "probabilities", [str(place) for place in range(-1, classes)]),
    }[reads]
    prediction = Column("prediction", "DOUBLE[]" if reads == "probabilities" else "DOUBLE")
    return with_terms(task, Column("label", "DOUBLE"), [prediction])


def _losses(session: Session, truth: np.ndarray, predicted: np.ndarray, loss: str) -> np.ndarray:
    """The loss as `find` defines it; NaN for an invalid prediction."""
    if needs_probabilities(loss):
        task, predicted = (
            _task("probabilities", predicted.shape[1]),
            np.pad(predicted.clip(0, 1), [(0, 0), (1, 0)]),
        )
    else:
        task, predicted = _task(LOSSES[loss].reads), np.ravel(predicted)
    rows = {"sqlslice_scored": pl.DataFrame({"label": truth, "prediction": predicted}).to_arrow()}
    scored = session.arrow(
        "execution/select", rows, relation="sqlslice_scored", columns=[loss_of(task, loss).sql]
    )
    return scored[0].to_numpy()


@contextmanager
def estimator_failures() -> Iterator[None]:
    try:
        yield
    except SqlsliceError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise OptionError(f"The model failed: {reason}. Check its parameters and the features.") from error
