"""Spots features that nearly determine the prediction, such as a probability left in the extract."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.features.columns import Column

_SAMPLE_ROWS = 2000
_ROWS_PER_GROUP = 20
_EXPLAINED = 0.85


class _FindLeftovers(ColumnAggregate[list[str]]):
    """Looks at a sample of the first chunk that is large enough."""

    def __init__(self, prediction: Column, columns: Sequence[Column]) -> None:
        self.columns = [prediction.sql, *(column.sql for column in columns)]
        self._prediction, self._columns = prediction, columns

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> list[str]:
        if first_row or len(chunk) < 5 * _ROWS_PER_GROUP:
            return []
        frame = pl.DataFrame(chunk.rename_columns([str(place) for place in range(len(self.columns))]))
        ranks = frame.gather_every(max(len(frame) // _SAMPLE_ROWS, 1)).select(
            pl.all().rank("min").fill_null(0)
        )
        predicted, *features = ranks.to_numpy().T.astype(np.intp)
        classes = np.unique(predicted)
        is_score = self._prediction.is_number and len(classes) > 20
        targets = predicted[None] if is_score else predicted == classes[:50, None]
        return [
            column.name
            for column, feature in zip(self._columns, features, strict=True)
            if _explained(targets.astype(float), feature // _ROWS_PER_GROUP) >= _EXPLAINED
        ]

    def merge(self, first: list[str], second: list[str]) -> list[str]:
        return first or second


def find_leftovers(prediction: Column, columns: Sequence[Column], rows: Backend) -> list[str]:
    others = [column for column in columns if column.name != prediction.name]
    return rows.aggregate_columns(_FindLeftovers(prediction, others)) if prediction.family else []


def _explained(targets: Array, groups: Array) -> float:
    """The share of the targets' variance that lies between the groups."""
    centred = targets - targets.mean(axis=1, keepdims=True)
    sizes = np.maximum(np.bincount(groups), 1)
    between = sum((np.bincount(groups, target) ** 2 / sizes).sum() for target in centred)
    return float(between / max(np.square(centred).sum(), 1e-300))
