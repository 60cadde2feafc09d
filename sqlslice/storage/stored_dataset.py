"""A dataset in the database: its definition in `meta`, `features`, `predicates`, and the lattice."""

import json
import uuid
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.scale import Scale
from sqlslice.execution.session import Session
from sqlslice.features.columns import Column
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import Predicates
from sqlslice.features.wording import Wording, word
from sqlslice.measures.losses import Loss
from sqlslice.options import DataOptions, SearchOptions
from sqlslice.readers import ReadOptions
from sqlslice.search.lattice import Lattice
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.schema import FORMAT_VERSION
from sqlslice.storage.stored_lattice import StoredLattice


class StoredDataset:
    """Keeps the dataset in memory for as long as nobody else writes a new revision."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.forget()

    def forget(self) -> None:
        self._revision: str | None = None
        self._dataset: Dataset | None = None
        self._predicates: Predicates | None = None
        self._lattice = StoredLattice(self._session)
        self._has_sums = False

    def read(self) -> Dataset | None:
        """Its lattice has only the totals until `read_sums` is called."""
        [(revision, state)] = self._session.rows("storage/read_meta", known=self._revision or "")
        if revision != self._revision:
            self.forget()
            self._dataset = _from_json(json.loads(state))
            self._revision, self._predicates = revision, self._dataset.lattice.predicates
        return self._dataset

    def read_sums(self, context: ExecutionContext) -> None:
        if self._dataset and not self._has_sums:
            self._lattice.read_into(self._dataset.lattice, context)
            self._has_sums = True

    def write(self, dataset: Dataset) -> None:
        lattice = dataset.lattice
        if renumbered := lattice.predicates is not self._predicates:
            for table, rows in (
                ("features", _feature_rows(dataset)),
                ("predicates", _predicate_rows(lattice.predicates)),
            ):
                self._session.run("storage/write", {"new_rows": rows.to_arrow()}, table=table, replace=True)
        self._lattice.write(lattice, renumbered)
        self._has_sums = True
        self._revision, self._dataset, self._predicates = uuid.uuid4().hex, dataset, lattice.predicates
        state = json.dumps(
            _to_json(dataset),
            default=lambda value: value.item() if isinstance(value, np.generic) else str(value),
        )
        terms = {"revision": self._revision, "exponent": lattice.scale.exponent, "state": state}
        self._session.run("storage/write_meta", format_version=FORMAT_VERSION, **terms)


def _to_json(dataset: Dataset) -> dict[str, Any]:
    lattice = dataset.lattice
    return {
        "options": vars(dataset.options) | {"borders": {}},  # the features hold them
        "types": dataset.types,
        "loss": vars(dataset.loss),
        "features": [vars(feature) | {"column": asdict(feature.column)} for feature in dataset.features],
        "notes": dataset.notes,
        "leftovers": dataset.leftovers,
        "reading": vars(dataset.reading),
        "last_search": vars(dataset.last_search),
        "location": dataset.location,
        "load_id": dataset.load_id,
        "scale": vars(lattice.scale),
        "totals": lattice.totals.tolist(),
        "spread": lattice.spread.tolist(),
        "peak_bound": lattice.peak_bound,
        "peaks": list(lattice.peaks.items()),
    }


def _from_json(state: dict[str, Any]) -> Dataset:
    types = state["types"]
    features = [
        Feature(
            **stored
            | {"column": Column(**c) if isinstance(c := stored["column"], dict) else Column(c, types[c])}
        )
        for stored in state["features"]
    ]
    dataset = Dataset(
        DataOptions(**state["options"]),
        types,
        Loss(**state["loss"]),
        features,
        state["notes"],
        state["leftovers"],
        ReadOptions(**state["reading"]),
        SearchOptions(**state["last_search"]),
        state["location"],
        state["load_id"],
    )
    peaks = {tuple(predicates): peak for predicates, peak in state["peaks"]}
    dataset.lattice = Lattice(
        Predicates(features),
        Scale(**state["scale"]),
        np.array(state["totals"]),
        np.array(state["spread"]),
        state["peak_bound"],
        peaks,
    )
    return dataset


def _feature_rows(dataset: Dataset) -> pl.DataFrame:
    schema: dict[str, Any] = {
        "feature_id": pl.Int32,
        "feature": pl.String,
        "kind": pl.String,
        "sql_type": pl.String,
        "bins": pl.Int32,
        "borders": pl.List(pl.String),
        "borders_given": pl.Boolean,
    }
    rows = [
        (
            number,
            f.name,
            f.kind,
            f.column.sql_type,
            f.bins,
            list(map(f.column.show, f.points)) if f.kind == "range" else None,
            f.given,
        )
        for number, f in enumerate(dataset.features)
    ]
    return pl.DataFrame(rows, schema, orient="row")


def _predicate_rows(predicates: Predicates) -> pl.DataFrame:
    words = pl.DataFrame(
        [word(predicates, number) for number in range(len(predicates))], list(Wording._fields), orient="row"
    )
    numbers = {"predicate_id": np.arange(len(predicates), dtype=np.int32), "feature_id": predicates.feature}
    return (
        pl.DataFrame(numbers).hstack(words).with_columns(low_code=predicates.low, high_code=predicates.high)
    )
