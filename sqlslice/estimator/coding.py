"""Splits any X that scikit-learn takes into columns, and gives each value of a column a code."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array, to_arrow, to_numpy
from sqlslice.errors import DataError

_UNSEEN = -1

Values: TypeAlias = Array | pa.ChunkedArray


def as_array(X: Any) -> Array:
    if hasattr(X, "toarray"):
        return X.toarray()
    return np.array(X, object) if isinstance(X, Sequence) else np.asarray(X)


def columns_of(X: Any) -> tuple[list[Any] | None, list[Values]]:
    """The columns' names if they are text and differ, and each column in its own type."""
    names: list[Any]
    if isinstance(X, pl.DataFrame):
        names = X.columns
        columns = list(map(_from_polars, X))
    elif hasattr(X, "iloc") and X.ndim == 2:
        names = list(X.columns)
        columns = [_from_pandas(column) for _, column in X.items()]
    else:
        X = as_array(X)
        if X.ndim != 2:
            raise DataError(
                f"X has shape {X.shape}; expected two dimensions. Reshape your data to a row per error."
            )
        names, columns = [None], list(X.T)
    # scikit-learn's checks prescribe the first words of these messages.
    if not columns:
        raise DataError(f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if any(isinstance(column, np.ndarray) and column.dtype.kind == "c" for column in columns):
        raise DataError("Complex data not supported in X. Drop that column, or make it text.")
    usable = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if usable else None, columns


def _from_pandas(column: Any) -> Values:
    if column.dtype.name in ("str", "string") and column.dtype.storage == "pyarrow":
        return pa.table({"values": column})["values"]
    return column.to_numpy(None if column.dtype.kind in "iufb" and not column.hasnans else object)


def _from_polars(column: pl.Series) -> Values:
    fits_arrow = column.dtype not in (pl.Int128, pl.UInt128)
    if column.dtype == pl.String or (column.dtype.is_integer() and fits_arrow):
        return pa.chunked_array(column)
    # numpy has a mark for a missing time, but none for a missing boolean.
    if column.has_nulls() and not column.dtype.is_temporal():
        return np.array(column.to_list(), object)
    return column.to_numpy()


def encode(values: Values, codes: dict[Any, int], grow: bool) -> Array:
    """Each value's code. With `grow`, unseen values get the next codes, in order."""
    if not len(values):
        return np.empty(0, np.int32)
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.dtype.isnative:
        values = pa.chunked_array([to_arrow(values)])
    if isinstance(values, pa.ChunkedArray):
        # Asked to encode NULLs itself, Arrow takes those of polars' text for empty strings.
        hashed = values.dictionary_encode().combine_chunks()
        distinct = hashed.dictionary.to_pylist() + [None] * bool(hashed.null_count)
        inverse = to_numpy(hashed.indices.fill_null(len(hashed.dictionary)))
    elif values.dtype == object:
        try:
            places = dict.fromkeys(values)
        except TypeError as error:
            raise DataError(
                f"X holds values that cannot be categories ({error}). Drop that column, or make it text."
            ) from error
        places = dict(zip(places, range(len(places)), strict=True))
        distinct, inverse = list(places), np.fromiter(map(places.__getitem__, values), np.intp, len(values))
    else:
        unique = np.unique(values)
        inverse = unique.searchsorted(values)
        distinct = list(unique) if unique.dtype.kind in "mM" else unique.tolist()
    distinct = [None if _is_missing(value) else value for value in distinct]
    if grow:
        for value in in_order(set(distinct) - set(codes)):
            codes[value] = len(codes)
    return np.array([codes.get(value, _UNSEEN) for value in distinct], np.int32).take(inverse)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def in_order(values: set[Any]) -> list[Any]:
    try:
        return sorted(values, key=_sort_key)
    except TypeError:  # enums, for one, have no order
        return sorted(values, key=repr)


def _sort_key(value: Any) -> tuple[bool, str, Any]:
    return value is None, "" if isinstance(value, int | float) else type(value).__name__, value
