"""Fits features to a table's rows: fixed bins for each column, and what learning needs beside them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sqlslice import progress
from sqlslice.backends.backend import Backend
from sqlslice.errors import option
from sqlslice.features import derived
from sqlslice.features.columns import Column
from sqlslice.features.feature import Feature
from sqlslice.options import DEFAULT_BINS, DataOptions, SearchOptions
from sqlslice.profiling import fine_bins
from sqlslice.profiling.borders import given_borders, quantile_borders, width_borders
from sqlslice.profiling.categories import Categories
from sqlslice.profiling.profile import OrderedProfile, Profile, profile_columns, sharpen
from sqlslice.profiling.quantiles import Histogram
from sqlslice.tasks.columns import at_least_one
from sqlslice.tasks.fields import columns_and_fields

# Text is free if its frequent values leave more than this share of the rows, and its lengths are this many.
_FREE_TEXT_SHARE, _FREE_TEXT_LENGTHS = 0.5, 8
# Of the columns that are no features, so many are examined as groups.
_MOST_OTHER_GROUPS = 8


def least_category_rows(rows: int, learning: bool) -> float:
    """The rows that give a value a bin, in a column of many values. A search for smaller slices adds more."""
    half_support = SearchOptions().support(rows) / 2
    return min(half_support, max(rows / 2000, 10)) if learning else half_support


def fit_features(
    columns: Sequence[Column],
    options: DataOptions,
    types: Mapping[str, str],
    rows: Backend,
    learning: bool,
    note: Callable[[str], None] | None = None,
) -> list[Feature]:
    """A feature for each column; with `learning`, on narrow bins, and then the derived features.

    With `note`, a column that only numbers the rows is left out.
    """
    least_rows = least_category_rows(len(rows), learning)
    ordered = {column: column.is_ordered and column.name not in options.categorical for column in columns}
    profiles = profile_columns({c: _bins(c, options) * ordered[c] for c in columns}, rows, least_rows)
    for column in columns if note and options.features is None else ():
        if (
            note
            and column.name not in (*options.borders, *options.texts("id"))
            and _numbers_rows(column, profiles[column], len(rows))
        ):
            note(
                f"The column {column.name!r} is left out: it only numbers the rows. List it in "
                f"{option('features')} to keep it."
            )
            del profiles[column]
    columns = at_least_one(list(profiles))
    learned = {
        column for column in columns if learning and not (ordered[column] and _has_own_bins(column, options))
    }
    lengths = {
        c: derived.text_length(c)
        for c in columns
        if c in learned and _is_free_text(c, profiles[c], len(rows))
    }
    profiles |= profile_columns(dict.fromkeys(lengths.values(), DEFAULT_BINS), rows, least_rows)
    few = {
        column: own.values(fine_bins.FEW_VALUES)
        for column, own in profiles.items()
        if isinstance(own, OrderedProfile)
    }
    learned |= set(lengths.values())
    sharpen(profiles, {c: _ranks(c, profiles[c].histogram, options, c in learned) for c in few}, rows)

    def feature_of(column: Column) -> Feature:
        if column not in few:
            return _category(column, profiles[column], len(rows), least_rows)
        feature = _fixed_bins(column, profiles[column], options)
        if column in learned and feature.kind == "range":
            feature.points = sorted({*feature.borders, *_fine_points(column, profiles[column], few[column])})
        return feature

    features = [feature_of(column) for column in progress.counted("Fitting bins", columns)]
    for column in (column for column in columns if column in learned):
        if column.family == "time" and ordered[column]:
            features += derived.calendar_parts(column)
        if column in lengths and len(profiles[lengths[column]].histogram.low) >= _FREE_TEXT_LENGTHS:
            features.append(replace(feature_of(lengths[column]), use="learning"))
    every = [column for column in columns_and_fields(types).values() if column.family]
    hashed = [column for column in every if column.name == options.group]
    if learning and options.group is None:
        hashed = [column for column in columns if _needs_hashes(column, profiles[column], few.get(column))]
        hashed += _other_groups([column for column in every if column.source not in options.roles], columns)
    taken = {feature.name.casefold() for feature in features[: len(columns)]}
    fresh = (
        each
        for each in (*features[len(columns) :], *map(derived.group_hashes, hashed))
        if each.name.casefold() not in taken
    )
    return [*features[: len(columns)], *fresh]


def _other_groups(candidates: Sequence[Column], features: Sequence[Column]) -> list[Column]:
    """Columns that may group the rows although they are no features."""
    names = {column.name for column in features}
    others = [column for column in candidates if column.name not in names]
    identifiers = [
        column for column in others if derived.names_an_identifier(column.name, fine_bins.FEW_VALUES)
    ]
    unordered = [
        column for column in others if column.family in ("text", "time") and column.sql_type != "TIME"
    ]
    return list(dict.fromkeys(identifiers + unordered))[:_MOST_OTHER_GROUPS]


def add_categories(features: Sequence[Feature], rows: Backend, least_rows: float) -> None:
    """Give a bin to each value of these features that may have this many of the rows."""
    profiles = profile_columns({feature.column: 0 for feature in features}, rows, least_rows)
    for feature in features:
        profiles[feature.column].extend(feature, least_rows)


def _option_for(column: Column, option: Any) -> Any:
    return option.get(column.name) if isinstance(option, Mapping) else option


def _has_own_bins(column: Column, options: DataOptions) -> bool:
    return any(
        _option_for(column, own) is not None for own in (options.bins, options.binning, options.borders)
    )


def _bins(column: Column, options: DataOptions) -> int:
    return int(_option_for(column, options.bins) or DEFAULT_BINS)


def _numbers_rows(column: Column, profile: Profile, rows: int) -> bool:
    """No value repeats, although by chance many would in so short a span."""
    if column.family != "integer" or isinstance(profile, Categories):
        return False
    histogram = profile.histogram
    if histogram.repeats or histogram.counts.sum() < rows:
        return False
    return rows <= int(histogram.high[-1]) - int(histogram.low[0]) + 1 <= rows * min(rows / 20, 20)


def _is_free_text(column: Column, profile: Any, rows: int) -> bool:
    if column.sql_type != "VARCHAR":
        return False
    least = 2 * SearchOptions().support(rows)
    frequent = sum(count for count in profile.counts.values() if count >= least)
    many = profile.are_many or len(profile.counts) > rows / 4
    return many and frequent < (1 - _FREE_TEXT_SHARE) * (rows - profile.missing)


def _needs_hashes(column: Column, profile: Profile, few_values: Any) -> bool:
    """Whether the column may group rows, while its own codes do not tell its groups apart."""
    if isinstance(profile, Categories):
        return profile.are_many
    if column.family == "time":
        return column.sql_type != "TIME"
    return column.family == "integer" and few_values is None


def _ranks(column: Column, histogram: Histogram, options: DataOptions, learned: bool) -> Any:
    """The order statistics that a column's bins need."""
    if (
        not len(histogram.counts)
        or column.name in options.borders
        or _option_for(column, options.binning) == "width"
    ):
        return np.empty(0, int)
    return histogram.ranks(_bins(column, options), fine_bins.TAIL_SHARES if learned else ())


def _fixed_bins(column: Column, profile: OrderedProfile, options: DataOptions) -> Feature:
    use: Any = "fixed" if _has_own_bins(column, options) else "any"
    if column.name in options.borders:
        borders = given_borders(column, options.borders[column.name])
        return Feature(column, "range", borders, borders, use, given=True)
    if (values := profile.values(_bins(column, options))) is not None:
        return Feature(column, "value", values.tolist(), use=use)
    if _option_for(column, options.binning) == "width":
        borders = width_borders(column, profile.finite_ends, _bins(column, options))
    else:
        borders = quantile_borders(profile.histogram, _bins(column, options))
    return Feature(column, "range", borders, borders, use)


def _fine_points(column: Column, profile: OrderedProfile, few_values: Any) -> list[Any]:
    if few_values is not None:
        return fine_bins.between_values(column, few_values)
    histogram = profile.histogram
    quantiles = histogram.low[histogram.buckets_at(histogram.ranks(DEFAULT_BINS, fine_bins.TAIL_SHARES))]
    return fine_bins.between_quantiles(
        column, np.append(quantiles, np.array(profile.finite_ends, quantiles.dtype))
    )


def _category(column: Column, categories: Categories, rows: int, least_rows: float) -> Feature:
    feature = Feature(column, "category", [])
    categories.extend(feature, least_rows)
    if not categories.unlisted:
        counts = [categories.missing, *(categories.counts[value] for value in feature.points)]
        feature.counts = np.array([*counts, rows - sum(counts)])
    return feature
