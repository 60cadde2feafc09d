"""A dataset in the database: its features and predicates in their tables, and all else in `meta.state`."""

import json
import uuid
from dataclasses import asdict
from typing import Any

import numpy as np

from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.requests import Axis
from sqlslice.execution.session import Session
from sqlslice.features.columns import Column
from sqlslice.features.derived import hash_feature
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import Predicates
from sqlslice.learning.learner import Learned
from sqlslice.measures.losses import Loss
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums
from sqlslice.measures.table import TableStatistics
from sqlslice.options import DataOptions, SearchOptions
from sqlslice.readers import ReadOptions
from sqlslice.search.cache import SliceCache
from sqlslice.storage import stored_features
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.migration import from_version_1
from sqlslice.storage.schema import FORMAT_VERSION
from sqlslice.storage.stored_cache import StoredCache
from sqlslice.storage.stored_histograms import describe_histograms, read_histograms, write_histograms

_PLAIN_FIELDS = (
    "types",
    "notes",
    "location",
    "load_id",
    "ready_to_learn",
    "doubtful",
    "consistent",
    "empty_notes",
)
_FEATURE_STATISTICS = ("counts", "rare_bound", "fitted_shares")


class StoredDataset:
    """Keeps the dataset in memory for as long as nobody else writes a new revision."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.forget()

    def forget(self) -> None:
        self._revision: str | None = None
        self._dataset: Dataset | None = None
        self._unread: dict[str, Any] | None = None  # the state, until the sums have been read too
        self._written: tuple[object, object] = None, None  # the encoder and predicates that the tables show
        self._cache = StoredCache(self._session)

    def read(self) -> Dataset | None:
        """Its cache has only the table's statistics until `read_sums` is called."""
        [(revision, version, text)] = self._session.rows("storage/read_meta", known=self._revision or "")
        if revision != self._revision:
            self.forget()
            if version == 1:
                state, features, predicates = from_version_1(json.loads(text))
                dataset = _from_json(state, features, predicates)
            else:
                state, (predicates, words) = json.loads(text), stored_features.read_predicates(self._session)
                hashes = [hash_feature(Column(**fields)) for fields in state["hashes"]]
                dataset = _from_json(state, stored_features.read_features(self._session) + hashes, predicates)
                dataset.worded, self._written = (predicates, words), (dataset.encoder, predicates)
            self._revision, self._dataset, self._unread = revision, dataset, state
        return self._dataset

    def read_sums(self, context: ExecutionContext) -> None:
        if (dataset := self._dataset) and (state := self._unread):
            self._cache.read_into(dataset.cache, context, state["view_levels"])
            dataset.histograms = read_histograms(self._session, state["histograms"], dataset.cache.summands)
            # A count shows rows that other SQL added or deleted, and is cheap without a condition.
            if not (dataset.location or dataset.condition):
                relation = f"{self._session.schema}.loaded"
                counted = self._session.rows("execution/select", columns=["count(*)"], relation=relation)
                dataset.doubtful |= counted != [(dataset.rows,)]
            self._unread = None

    def migrate(self, context: ExecutionContext) -> None:
        """Bring the tables of an earlier format up to date. The caller has begun a transaction."""
        if dataset := self.read():
            self.read_sums(context)
            self._session.run("storage/migrate_from_1")
            self._session.run("storage/create_tables")
            self._session.run("tracking/migrate")
            self.write(dataset)
        else:
            self._session.run("storage/set_version", format_version=FORMAT_VERSION)

    def write(self, dataset: Dataset) -> None:
        session, cache = self._session, dataset.cache
        if dataset.encoder is not self._written[0]:
            sliced = [feature for feature in dataset.features if feature.use != "grouping"]
            stored_features.write_features(session, sliced, rows_are_here=not dataset.location)
        if renumbered := cache.predicates is not self._written[1]:
            stored_features.write_predicates(session, cache.predicates, dataset.words())
        write_histograms(session, dataset.histograms, renumbered)
        self._cache.write(cache, renumbered)
        self._revision, self._dataset, self._unread = uuid.uuid4().hex, dataset, None
        self._written = dataset.encoder, cache.predicates
        state = _to_json(dataset) | {"view_levels": self._cache.view_levels}
        text = json.dumps(
            state, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
        )
        terms = {"revision": self._revision, "exponent": cache.summands.exponents["error"], "state": text}
        session.run("storage/write_meta", format_version=FORMAT_VERSION, **terms)


def _to_json(dataset: Dataset) -> dict[str, Any]:
    cache, table, learned = dataset.cache, dataset.cache.table, dataset.learned
    return {
        **{name: getattr(dataset, name) for name in _PLAIN_FIELDS},
        "options": vars(dataset.options) | {"borders": {}},  # the features hold them
        "loss": vars(dataset.loss),
        "reading": vars(dataset.reading),
        "last_search": vars(dataset.last_search),
        **{name: [getattr(feature, name) for feature in dataset.features] for name in _FEATURE_STATISTICS},
        "hashes": [asdict(feature.column) for feature in dataset.features if feature.use == "grouping"],
        "exponents": table.summands.exponents,
        "cut": table.summands.cut,
        "totals": table.sums.array[:, 0],
        "magnitudes": table.magnitudes,
        "error_histogram": table.histogram,
        "max_error": table.max_error,
        "max_errors": list(cache.max_errors.items()),
        "reported": list(cache.reported.items()),
        "learned": learned and vars(learned) | {"options": vars(learned.options), "stats": []},
        "histograms": describe_histograms(dataset.histograms),
    }


def _from_json(state: dict[str, Any], features: list[Feature], predicates: Predicates) -> Dataset:
    for place, feature in enumerate(features):
        feature.counts = np.array(state["counts"][place], np.int64)
        feature.rare_bound, feature.fitted_shares = state["rare_bound"][place], state["fitted_shares"][place]
    dataset = Dataset(
        options=DataOptions(**state["options"]),
        loss=Loss(**state["loss"]),
        features=features,
        reading=ReadOptions(**state["reading"]),
        last_search=SearchOptions(**state["last_search"]),
        learned=state["learned"] and _learned(state["learned"]),
        **{name: state[name] for name in _PLAIN_FIELDS},
    )
    summands = Summands(dataset.measure, state["exponents"], state["cut"])
    sums = Sums(summands.names, np.array(state["totals"])[:, None])
    magnitudes, histogram = np.array(state["magnitudes"]), np.array(state["error_histogram"])
    dataset.cache = SliceCache(
        features,
        predicates,
        TableStatistics(summands, sums, magnitudes, histogram, state["max_error"]),
        max_errors={tuple(part): largest for part, largest in state["max_errors"]},
        reported={tuple(part): np.array(own) for part, own in state["reported"]},
    )
    return dataset


def _learned(fields: dict[str, Any]) -> Learned:
    learned = Learned(**fields)
    learned.options, learned.groups = (
        SearchOptions(**fields["options"]),
        list(map(Axis._make, fields["groups"])),
    )
    learned.slices, learned.small = list(map(tuple, learned.slices)), list(map(tuple, learned.small))
    return learned
