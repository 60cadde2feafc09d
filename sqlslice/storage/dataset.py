"""What sqlslice knows about a table: how errors are computed, its features, and the cached sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from sqlslice import progress
from sqlslice.backends.backend import Backend, Run
from sqlslice.backends.binned import Encoder
from sqlslice.backends.requests import Totals, TotalsRequest
from sqlslice.backends.totals import magnitudes
from sqlslice.features.feature import Feature
from sqlslice.features.fixed_bins import fixed_predicates
from sqlslice.features.predicates import Predicates
from sqlslice.features.wording import word_table
from sqlslice.learning.histograms import SliceHistograms
from sqlslice.learning.learner import Learned
from sqlslice.measures.losses import Loss
from sqlslice.measures.measure import Measure
from sqlslice.measures.summands import Magnitude, Summands
from sqlslice.measures.table import TableStatistics
from sqlslice.options import DataOptions, SearchOptions
from sqlslice.profiling.fit import add_categories, fit_features
from sqlslice.readers import ReadOptions
from sqlslice.search.cache import WHOLE_TABLE, SliceCache
from sqlslice.tasks.error_totals import ErrorTotals
from sqlslice.tasks.setup import RowsWhere, Setup, all_of, check_errors, set_up

# Up to this many changed rows are stored beside the slices' sums, in place of writing all of those again.
RECENT_ROWS = 120


@dataclass
class Dataset:
    options: DataOptions
    types: dict[str, str]
    loss: Loss
    features: list[Feature]
    notes: list[str]  # what was inferred or left out at load
    reading: ReadOptions = field(default_factory=ReadOptions)  # settles what later files leave ambiguous
    last_search: SearchOptions = field(default_factory=SearchOptions)
    location: dict[str, Any] | None = None  # where the rows are, if not in the database
    load_id: int = 0
    ready_to_learn: bool = False  # the features have narrow bins, which were fitted to the current rows
    doubtful: bool = False  # the stored sums have yet to be compared with the rows
    consistent: bool = True  # false if that showed them to disagree
    empty_notes: list[str] | None = None  # why the rows may give an empty list, once that was asked
    cache: SliceCache = field(init=False)
    learned: Learned | None = None  # None while the cache's predicates are those of the fixed bins
    histograms: SliceHistograms | None = None
    worded: tuple[Predicates, pl.DataFrame] | None = None
    recorded_predicates: pl.DataFrame | None = None  # of the last run, if this process recorded it
    other_losses: Sequence[Loss] = ()  # that `asking` may be given
    rough_totals: Mapping[str, Magnitude] | None = None  # of the encoder's expressions, if rows cannot change

    @property
    def rows(self) -> int:
        return self.cache.table.rows

    @property
    def measure(self) -> Measure:
        return self.loss.measure

    @property
    def condition(self) -> str | None:
        """Which rows count."""
        return all_of(self.options.filter, self.loss.condition)

    @property
    def feature_columns(self) -> dict[str, str]:
        """For each feature that slices may use, the column of the data that it reads."""
        return {feature.name: feature.column.source for feature in self.features if feature.use != "grouping"}

    @property
    def feature_types(self) -> dict[str, str]:
        return {column: self.types[column] for column in self.feature_columns.values()}

    @cached_property
    def encoder(self) -> Encoder:
        """A new one marks that the bins have changed."""
        others = [each for loss in self.other_losses for each in (loss.measure, loss.guide)]
        measures = [self.measure, self.loss.guide, *others]
        expressions = [sql for each in measures if each for sql in each.expressions.values()]
        return Encoder(self.features, list(dict.fromkeys(expressions)))

    @property
    def given_borders(self) -> dict[str, list[Any]]:
        """As the option `borders` takes them."""
        return {
            feature.name: list(map(feature.column.show, feature.points))
            if feature.column.family == "time"
            else feature.points
            for feature in self.features
            if feature.given
        }

    def words(self) -> pl.DataFrame:
        """The `feature`, `description` and `where` of each of the cache's predicates."""
        if self.worded is None or self.worded[0] is not self.cache.predicates:
            self.worded = self.cache.predicates, word_table(self.features, self.cache.predicates.listed)
        return self.worded[1]

    def runner(self, rows: Backend) -> Run:
        return partial(rows.run, self.encoder)

    def start_afresh(self, rows: Backend, counted: bool = False) -> None:
        """Total rows whose errors were checked, and empty the cache. `counted` keeps features' counts."""
        self._bins_changed()
        summands = self._summands(rows, self.measure)
        uncounted = [feature for feature in self.features if not (counted and len(feature.counts))]
        table = self._recount(rows, summands, uncounted).table
        self.cache = self._empty_cache(table)
        self.learned = self.histograms = self.empty_notes = None
        self.doubtful, self.consistent = False, True
        for feature in self.features:
            if feature.kind == "range" and not (feature.given or feature.fitted_shares):
                feature.fitted_shares = feature.outer_shares

    def asking(self, loss: Loss, rows: Backend) -> "Dataset":
        """The same rows and bins under one of `other_losses`. The two share the binned rows."""
        other = replace(self, loss=loss, learned=None, histograms=None, notes=[])
        other.encoder, other.cache = self.encoder, self._empty_cache(self.table_of(rows, loss.measure))
        return other

    def table_of(self, rows: Backend, measure: Measure) -> TableStatistics:
        """For any measure whose expressions the encoder has."""
        own = measure == self.measure
        return self.cache.table if own else self.totals(rows, self._summands(rows, measure), []).table

    def use_predicates(self, predicates: Predicates, learned: Learned | None) -> None:
        self.cache, self.learned, self.histograms = self.cache.emptied(predicates), learned, None

    def forget_sums(self) -> None:
        """The next search then starts as the first did."""
        self.use_predicates(fixed_predicates(self.features) if self.learned else self.cache.predicates, None)

    def refit(self, rows: Backend) -> None:
        """Fit all bins again, apart from those whose borders the user gave, and start afresh."""
        progress.report("Fitting bins")
        own = [feature for feature in self.features if feature.use in ("any", "fixed")]
        options = replace(self.options, borders=self.given_borders)
        self.features = fit_features(
            [feature.column for feature in own], options, self.types, rows, learning=True
        )
        self.ready_to_learn = True
        self.start_afresh(rows, counted=True)

    def admit_categories(self, features: list[Feature], rows: Backend, least_rows: float) -> None:
        """Give bins to values of these features that lack one. The counts of their codes are then stale."""
        bins = [feature.bins for feature in features]
        add_categories(features, rows, least_rows)
        if bins != [feature.bins for feature in features]:
            self._bins_changed()
            if not self.learned:
                self.cache.renumber(fixed_predicates(self.features))
                self.histograms = None
            for feature in features:
                feature.counts = np.pad(feature.counts, (0, feature.codes - len(feature.counts)))

    def recount_categories(self, features: list[Feature], rows: Backend, least_rows: float) -> None:
        self.admit_categories(features, rows, least_rows)
        self._recount(rows, self.cache.summands, features)

    def totals(self, rows: Backend, summands: Summands, features: list[Feature]) -> Totals:
        names = {feature.name for feature in features}
        codes = {place: feature.codes for place, feature in enumerate(self.features) if feature.name in names}
        return rows.run(self.encoder, TotalsRequest(summands, codes, 0 if self.location else RECENT_ROWS))

    def check_errors(self, rows: Backend, whole_table: bool) -> ErrorTotals:
        return check_errors(self.options, self.types, self.loss, rows, whole_table)

    def _empty_cache(self, table: TableStatistics) -> SliceCache:
        predicates = fixed_predicates(self.features)
        return SliceCache(self.features, predicates, table, max_errors={WHOLE_TABLE: table.max_error})

    def _summands(self, rows: Backend, measure: Measure) -> Summands:
        totals = self.rough_totals or magnitudes(rows, list(dict.fromkeys(measure.expressions.values())))
        return Summands.fit(measure, len(rows), totals)

    def _recount(self, rows: Backend, summands: Summands, features: list[Feature]) -> Totals:
        totals = self.totals(rows, summands, features)
        for place, counts in totals.counts.items():
            self.features[place].counts = counts
        return totals

    def _bins_changed(self) -> None:
        self.__dict__.pop("encoder", None)


def fit_dataset(
    options: DataOptions, types: Mapping[str, str], rows_where: RowsWhere, learning: bool = True
) -> tuple[Dataset, Backend]:
    """Check the rows that count, and fit bins to them."""
    setup = set_up(options, types, rows_where)
    return fit_bins(setup, types, learning), setup.rows


def fit_bins(
    setup: Setup, types: Mapping[str, str], learning: bool, other_losses: Sequence[Loss] = ()
) -> Dataset:
    """A dataset with `other_losses` is for one look at the rows, and must not be updated."""
    progress.report("Fitting bins")
    features = fit_features(setup.columns, setup.options, types, setup.rows, learning, setup.notes.append)
    dataset = Dataset(setup.options, dict(types), setup.loss, features, setup.notes, ready_to_learn=learning)
    if other_losses:
        dataset.other_losses = other_losses
        dataset.rough_totals = magnitudes(setup.rows, dataset.encoder.expressions)
    progress.report("Binning rows")
    dataset.start_afresh(setup.rows, counted=True)
    return dataset
