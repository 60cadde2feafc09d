"""What sqlslice knows about a table: how errors are computed, its features, and the stored sums."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from sqlslice import progress
from sqlslice.backends.backend import Backend
from sqlslice.backends.binned import Encoder
from sqlslice.backends.census import Census, Totals
from sqlslice.backends.scale import Scale
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import Predicates
from sqlslice.measures.losses import Loss
from sqlslice.options import DataOptions, SearchOptions
from sqlslice.profiling.fit import add_categories, fit_features
from sqlslice.readers import ReadOptions
from sqlslice.search.evaluator import Ask
from sqlslice.search.lattice import WHOLE_TABLE, Lattice
from sqlslice.tasks.error_totals import ErrorTotals
from sqlslice.tasks.setup import RowsWhere, all_of, check_errors, set_up

# Up to this many changed rows are stored beside the slices' sums, in place of writing all of those again.
RECENT_ROWS = 120


@dataclass
class Dataset:
    options: DataOptions
    types: dict[str, str]
    loss: Loss
    features: list[Feature]
    notes: list[str]  # what was inferred or left out at load
    leftovers: list[str]  # features that nearly determine the prediction
    reading: ReadOptions = field(default_factory=ReadOptions)  # settles what later files leave ambiguous
    last_search: SearchOptions = field(default_factory=SearchOptions)
    location: dict[str, Any] | None = None  # where the rows are, if not in the database
    load_id: int = 0
    lattice: Lattice = field(init=False)

    @property
    def condition(self) -> str | None:
        """Which rows count."""
        return all_of(self.options.filter, self.loss.condition)

    @property
    def feature_types(self) -> dict[str, str]:
        """The types of the data's columns that the features read."""
        return {feature.column.source: self.types[feature.column.source] for feature in self.features}

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.features, self.loss.sql)

    def start_afresh(self, rows: Backend, errors: ErrorTotals, counted: bool = False) -> None:
        """Replace the lattice by an empty one. With `counted`, features that have counts keep them."""
        self._bins_changed()
        scale = Scale.fit(errors.rows, errors.total, errors.square_total)
        totals = self._recount(
            rows, scale, [feature for feature in self.features if not (counted and feature.counts)]
        )
        self.lattice = Lattice(
            Predicates(self.features),
            scale,
            totals.sums,
            totals.spread,
            totals.peak,
            {WHOLE_TABLE: totals.peak},
        )
        for feature in self.features:
            if feature.kind == "range" and not (feature.given or feature.fitted_shares):
                feature.fitted_shares = feature.outer_shares

    def refit(self, rows: Backend) -> None:
        """Fit all bins again, apart from those whose borders the user gave."""
        columns = [feature.column for feature in self.features if not feature.given]
        fitted = iter(fit_features(columns, replace(self.options, borders={}), rows))
        self.features = [feature if feature.given else next(fitted) for feature in self.features]

    def admit_categories(self, features: list[Feature], rows: Backend, least_rows: float) -> None:
        """Give bins to values of these features that lack one. The counts of their codes are then stale."""
        bins = [feature.bins for feature in features]
        add_categories(features, rows, least_rows)
        if bins != [feature.bins for feature in features]:
            self._bins_changed()
            self.lattice.renumber(Predicates(self.features))
            for feature in features:
                feature.counts += [0] * (feature.other + 1 - len(feature.counts))

    def recount_categories(self, features: list[Feature], rows: Backend, least_rows: float) -> None:
        self.admit_categories(features, rows, least_rows)
        self._recount(rows, self.lattice.scale, features)

    def asking(self, rows: Backend) -> Ask:
        return partial(rows.aggregate, self.encoder)

    def census(self, rows: Backend, scale: Scale, features: list[Feature]) -> Totals:
        names = {feature.name for feature in features}
        codes = {
            place: feature.other + 1 for place, feature in enumerate(self.features) if feature.name in names
        }
        return rows.aggregate(self.encoder, Census(scale, codes, 0 if self.location else RECENT_ROWS))

    def check_errors(self, rows: Backend, whole_table: bool) -> ErrorTotals:
        return check_errors(self.options, self.types, self.loss, rows, whole_table)

    def _recount(self, rows: Backend, scale: Scale, features: list[Feature]) -> Totals:
        totals = self.census(rows, scale, features)
        for place, counts in totals.counts.items():
            self.features[place].counts = counts.tolist()
        return totals

    def _bins_changed(self) -> None:
        self.__dict__.pop("encoder", None)


def fit_dataset(
    options: DataOptions, types: Mapping[str, str], rows_where: RowsWhere
) -> tuple[Dataset, Backend]:
    """Check the rows that count, and fit bins to them."""
    setup = set_up(options, types, rows_where)
    progress.report("Fitting bins")
    features = fit_features(setup.columns, setup.options, setup.rows, setup.notes.append)
    dataset = Dataset(setup.options, dict(types), setup.loss, features, setup.notes, setup.leftovers)
    progress.report("Binning rows")
    dataset.start_afresh(setup.rows, setup.errors, counted=True)
    return dataset, setup.rows
