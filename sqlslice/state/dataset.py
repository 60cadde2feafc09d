"""What sqlslice knows about a table: how errors are computed, its features, and the stored sums."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from sqlslice import progress
from sqlslice.bins.columns import Column
from sqlslice.bins.feature import Feature
from sqlslice.bins.predicates import Predicates
from sqlslice.engines.binned import Encoder
from sqlslice.engines.census import Census, Totals
from sqlslice.engines.rows import Rows
from sqlslice.engines.scale import Scale
from sqlslice.errors import DataError, OptionError
from sqlslice.ingest.error_totals import ErrorTotals, total_errors
from sqlslice.ingest.fit import add_categories, choose_columns, fit_features
from sqlslice.ingest.leftovers import find_leftovers
from sqlslice.ingest.loss import Loss, all_predictions_differ, choose_loss
from sqlslice.options import DataOptions, SearchOptions
from sqlslice.readers import ReadOptions
from sqlslice.search.evaluator import Ask
from sqlslice.search.lattice import WHOLE_TABLE, Lattice
from sqlslice.store.session import StatementError

# Up to this many changed rows are stored beside the slices' sums, in place of writing all of those again.
RECENT_ROWS = 120

# The rows of a table that meet a SQL condition.
RowsWhere = Callable[[str | None], Rows]


def all_of(*conditions: str | None) -> str | None:
    # The line break ends any comment in a user's condition.
    return " AND ".join(f"({condition}\n)" for condition in conditions if condition) or None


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
        return {feature.name: feature.column.sql_type for feature in self.features}

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.features, self.loss.sql)

    def start_afresh(self, rows: Rows, errors: ErrorTotals, counted: bool = False) -> None:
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

    def refit(self, rows: Rows) -> None:
        """Fit all bins again, apart from those whose borders the user gave."""
        columns = [feature.column for feature in self.features if not feature.given]
        fitted = iter(fit_features(columns, replace(self.options, borders={}), rows))
        self.features = [feature if feature.given else next(fitted) for feature in self.features]

    def admit_categories(self, features: list[Feature], rows: Rows, least_rows: float) -> None:
        """Give bins to values of these features that lack one. The counts of their codes are then stale."""
        bins = [feature.bins for feature in features]
        add_categories(features, rows, least_rows)
        if bins != [feature.bins for feature in features]:
            self._bins_changed()
            self.lattice.renumber(Predicates(self.features))
            for feature in features:
                feature.counts += [0] * (feature.other + 1 - len(feature.counts))

    def recount_categories(self, features: list[Feature], rows: Rows, least_rows: float) -> None:
        self.admit_categories(features, rows, least_rows)
        self._recount(rows, self.lattice.scale, features)

    def asking(self, rows: Rows) -> Ask:
        return partial(rows.measure, self.encoder)

    def census(self, rows: Rows, scale: Scale, features: list[Feature]) -> Totals:
        names = {feature.name for feature in features}
        codes = {
            place: feature.other + 1 for place, feature in enumerate(self.features) if feature.name in names
        }
        return rows.measure(self.encoder, Census(scale, codes, 0 if self.location else RECENT_ROWS))

    def check_errors(self, rows: Rows, whole_table: bool) -> ErrorTotals:
        errors = total_errors(rows, self.loss.sql, self.options)
        if whole_table and self.loss.compares_classes and errors.total == errors.rows > 0:
            raise all_predictions_differ(self.options, self.types, rows)
        return errors

    def _recount(self, rows: Rows, scale: Scale, features: list[Feature]) -> Totals:
        totals = self.census(rows, scale, features)
        for place, counts in totals.counts.items():
            self.features[place].counts = counts.tolist()
        return totals

    def _bins_changed(self) -> None:
        self.__dict__.pop("encoder", None)


def fit_dataset(
    options: DataOptions, types: Mapping[str, str], rows_where: RowsWhere
) -> tuple[Dataset, Rows]:
    """Check the rows that count, and fit bins to them."""
    progress.report("Checking errors")
    notes: list[str] = []
    columns = choose_columns(options, types, notes.append)
    rows = _filtered(rows_where, options.filter)
    loss = choose_loss(options, types, rows, notes.append)
    dataset = Dataset(options, dict(types), loss, [], notes, [])
    if loss.condition:
        rows = rows_where(dataset.condition)
        notes.append(f"Only the {len(rows):,} rows that can have a {loss.name} error are searched.")
    if not len(rows):
        raise DataError(
            f"No row can have a {loss.name} error, given its label. Check positive, or choose another loss."
        )
    errors = dataset.check_errors(rows, whole_table=True)
    progress.report("Fitting bins")
    dataset.features = fit_features(columns, options, rows, notes.append)
    if options.prediction is not None:
        prediction = Column(options.prediction, types[options.prediction])
        dataset.leftovers = find_leftovers(prediction, [feature.column for feature in dataset.features], rows)
    progress.report("Binning rows")
    dataset.start_afresh(rows, errors, counted=True)
    return dataset, rows


def _filtered(rows_where: RowsWhere, condition: str | None) -> Rows:
    try:
        rows = rows_where(all_of(condition))
        if len(rows):
            return rows
    except StatementError as error:
        if not condition:
            raise
        raise OptionError(
            f"filter is {condition!r}; expected a SQL condition on the data's columns. DuckDB says: "
            f"{error.reason}"
        ) from error
    if condition:
        raise DataError(f"The data has no rows that meet the filter {condition!r}. Loosen the filter.")
    raise DataError("The data has no rows; expected one row per prediction. Check the extract.")
