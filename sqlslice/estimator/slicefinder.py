"""Searches coded columns, and reports the slices as the `sliceline` package does."""

import logging
import warnings
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sqlslice.arrays import Array
from sqlslice.database import Database, connect
from sqlslice.errors import DataError, OptionError
from sqlslice.estimator.coding import Values, as_array, columns_of, encode, in_order
from sqlslice.result import Result
from sqlslice.searching import find

log = logging.getLogger("sqlslice.estimator")

_STATISTICS = {
    "slice_score": "score",
    "sum_slice_error": "error_sum",
    "max_slice_error": "error_max",
    "slice_size": "size",
    "slice_average_error": "error_mean",
}
_NO_SLICE = "No slice was found. Raise alpha, or lower min_sup."


class Slicefinder(TransformerMixin, BaseEstimator):
    """Finds the `k` slices with the highest scores, and any tied with them. All columns are categorical.

    `max_l` is the most predicates per slice, and `min_sup` the fewest rows, or a share of them that is
    rounded down. With `verbose`, each level is logged to `sqlslice.estimator`.

    >>> X = [["a", 1], ["a", 2], ["b", 1], ["b", 2]]
    >>> Slicefinder(alpha=0.95, min_sup=1).fit(X, [0, 0, 0, 1]).top_slices_.tolist()
    [['b', 2]]
    """

    def __init__(
        self, alpha: float = 0.6, k: int = 1, max_l: int = 4, min_sup: int | float = 10, verbose: bool = True
    ) -> None:
        self.alpha = alpha
        self.k = k
        self.max_l = max_l
        self.min_sup = min_sup
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, errors: Any = None) -> Self:
        """Search the rows of X. Their errors are `errors` if that is given, and otherwise `y`."""
        names, columns = columns_of(X)
        for name in ("feature_names_in_", "top_slices_"):  # if this fit fails, the last one is void too
            self.__dict__.pop(name, None)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)
        self.n_features_in_ = len(columns)
        self._codes: list[dict[Any, int]] = [{} for _ in columns]
        self._database: Database | None = None
        self._rows = self._coded(columns, y if errors is None else errors)
        return self._keep(find(self._rows, **self._data_options(), **self._search_options(self._rows)))

    def partial_fit(self, X: Any, y: Any = None, *, errors: Any = None) -> Self:
        """Add rows, and update the slices from stored sums."""
        if not hasattr(self, "top_slices_"):
            return self.fit(X, y, errors=errors)
        added = self._coded(self._matched(X), y if errors is None else errors)
        rows = pl.concat([self._rows, added])
        # After a failure, the next call starts again from the earlier rows.
        database, self._database = self._database, None
        if database is None:
            database = connect()
            database.load(rows, **self._data_options())
        else:
            database.update(insert=added)
        result = database.find(**self._search_options(rows))
        self._rows, self._database = rows, database
        return self._keep(result)

    def transform(self, X: Any) -> Array:
        """A 0/1 matrix with a row for each of X and a column for each slice."""
        check_is_fitted(self, "top_slices_")
        columns = self._matched(X)
        if not self._slices:
            if self._rows["error"].n_unique() == 1:
                raise DataError("No slice was found, since all errors are equal. Fit on errors that differ.")
            # As scikit-learn's feature selectors do, so that a search over parameters goes on.
            warnings.warn(_NO_SLICE, stacklevel=3)
            return np.empty((len(columns[0]), 0), int)
        used = {column for predicates in self._slices for column in predicates}
        codes = {column: encode(columns[column], self._codes[column], grow=False) for column in used}
        masks = [
            np.all([codes[column] == code for column, code in each.items()], axis=0) for each in self._slices
        ]
        return np.stack(masks, axis=1).astype(int)

    def get_slice(self, X: Any, slice_index: int) -> Array:
        """The rows of X in one slice, as an array."""
        check_is_fitted(self, "top_slices_")
        if not self._slices:
            raise DataError(_NO_SLICE)
        masks = np.asarray(self.transform(X))
        if slice_index not in range(-masks.shape[1], masks.shape[1]):
            raise OptionError(f"slice_index is {slice_index!r}; expected 0 to {masks.shape[1] - 1}.")
        return as_array(X)[masks[:, slice_index] == 1]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self, "top_slices_")
        return np.array([f"slice_{index}" for index in range(len(self._slices))], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = tags.target_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # A connection cannot be pickled; the next partial_fit loads the rows again.
        return super().__getstate__() | {"_database": None}

    def _matched(self, X: Any) -> list[Values]:
        names, columns = columns_of(X)
        if names is not None and hasattr(self, "feature_names_in_"):
            if missing := [name for name in self.feature_names_in_ if name not in names]:
                raise DataError(f"X lacks the columns {missing}, which it had in fit.")
            return [columns[names.index(name)] for name in self.feature_names_in_]
        if len(columns) != self.n_features_in_:
            raise DataError(
                f"X has {len(columns)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input, as in fit."
            )
        return columns

    def _coded(self, columns: list[Values], errors: Any) -> pl.DataFrame:
        if errors is None:
            raise DataError("fit requires y to be passed, but the target y is None. Pass each row's error.")
        try:
            errors = np.asarray(errors, float).reshape(len(columns[0]))
        except (TypeError, ValueError) as error:
            raise DataError(
                f"errors must be {len(columns[0]):,} numbers, one for each row of X: {error}"
            ) from error
        codes = {
            str(place): encode(column, self._codes[place], grow=True) for place, column in enumerate(columns)
        }
        return pl.DataFrame({**codes, "error": errors})

    def _data_options(self) -> dict[str, Any]:
        return {"error": "error", "categorical": self._rows.columns[:-1]}

    def _search_options(self, rows: pl.DataFrame) -> dict[str, Any]:
        support = self.min_sup
        if isinstance(support, float | int) and 0 <= support < 1:
            support = max(int(support * len(rows)), 1)
        plain = {"ranges": False, "distinct": False, "keep_ties": True}
        return {"k": self.k, "alpha": self.alpha, "max_level": self.max_l, "min_support": support, **plain}

    def _keep(self, result: Result) -> Self:
        slices: list[dict[int, int]] = [{} for _ in range(len(result.slices))]  # each a code by column
        for rank, column, description in result.contributions.select("rank", "feature", "description").rows():
            slices[rank - 1][int(column)] = int(description.split()[-1])
        order = self._sliceline_order(slices, result.slices["score"].to_list())
        self._slices = [slices[place] for place in order]
        self.top_slices_ = np.full((len(slices), self.n_features_in_), None, object)
        values = [list(codes) for codes in self._codes]
        for row, predicates in zip(self.top_slices_, self._slices, strict=True):
            for column, code in predicates.items():
                row[column] = np.nan if values[column][code] is None else values[column][code]
        self.average_error_ = result.error_mean
        statistics = result.slices.select(**_STATISTICS).cast(pl.Float64).to_dicts()
        self.top_slices_statistics_ = [statistics[place] for place in order]
        for level, evaluated, valid in result.pruning.select("level", "evaluated", "valid").rows():
            log.log(
                logging.INFO if self.verbose else logging.DEBUG,
                "Level %d: %d evaluated, %d valid",
                level,
                evaluated,
                valid,
            )
        return self

    def _sliceline_order(self, slices: list[dict[int, int]], scores: list[float]) -> list[int]:
        """The slices' places by falling score, and on a tie by their one-hot vectors, as `sliceline` has it.

        That compares column by column: an unused one comes first, then values from the largest down.
        """
        keys = np.zeros((len(slices), self.n_features_in_), int)
        for column in {column for predicates in slices for column in predicates}:
            codes = self._codes[column]  # not in the values' order after partial_fit
            falling = {codes[value]: place for place, value in enumerate(in_order(set(codes))[::-1], 1)}
            keys[:, column] = [falling[each[column]] if column in each else 0 for each in slices]
        return np.lexsort([*keys.T[::-1], np.negative(scores)]).tolist()
