"""Reads polars, pandas and Arrow data, and DuckDB relations."""

import sys
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from sqlslice.errors import DataError
from sqlslice.execution.session import translated
from sqlslice.readers.source import BATCH_ROWS, RawRows, ReadRequest, reading

_PLAIN_TYPES = {
    *(
        pa.from_numpy_dtype(kind)
        for kind in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "bool", "M8[us]", "M8[ns]"]
    ),
    *(pa.string(), pa.large_string(), pa.string_view(), pa.date32()),
}
_NAME = "the data frame"


def read_frame(request: ReadRequest, data: Any) -> RawRows:
    with reading(_NAME, "Check its columns, or pass a file."):
        if isinstance(data, duckdb.DuckDBPyRelation):
            return read_relation(request, "the relation", data)
        if (table := _in_memory(data)) is not None:
            source = request.view(_NAME, scanned := _scannable(request, table))
            source.part_rows = lambda: len(table) / parts if (parts := len(table.to_batches())) > 1 else 0
            columns = zip(source.types.items(), scanned.columns, strict=True)
            source.arrays = {key: column for key, column in columns if column.type in _PLAIN_TYPES}
            return source
        if hasattr(data, "__arrow_c_stream__"):
            return request.copy("the Arrow stream", pa.RecordBatchReader.from_stream(data))
    raise DataError(
        f"The data is a {type(data).__name__}; expected a path, a polars, pandas or Arrow table, "
        "a DuckDB relation or a PostgreSQL URL."
    )


def read_relation(request: ReadRequest, name: str, relation: duckdb.DuckDBPyRelation) -> RawRows:
    """Copy the rows of a relation, which only its own connection can run."""
    with translated("read relation"), relation.to_arrow_reader(BATCH_ROWS) as stream:
        return request.copy(name, stream)


def _in_memory(data: Any) -> pa.Table | None:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return data if isinstance(data, pa.Table) else pa.Table.from_batches([data])
    # A library that is not loaded cannot have made the data.
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame | polars.LazyFrame):
        return _from_polars(polars, data)
    if (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        return _from_pandas(pandas, data)
    return None


def _from_polars(polars: Any, frame: Any) -> pa.Table:
    try:
        if isinstance(frame, polars.LazyFrame):
            frame = frame.collect()
    except polars.exceptions.PolarsError as error:
        raise DataError(f"The lazy frame cannot be collected: {str(error).splitlines()[0]}") from error
    for name, kind in frame.schema.items():
        if kind == polars.Object:
            texts = [None if value is None else str(value) for value in frame[name]]
            frame = frame.with_columns(polars.Series(name, texts, polars.String))
        elif kind in (polars.Int128, polars.UInt128):  # Arrow has no such integers
            frame = frame.with_columns(frame[name].cast(polars.String).cast(polars.Decimal(38, 0)))
    # The newest level shares polars' strings instead of copying them.
    return frame.to_arrow(compat_level=polars.CompatLevel.newest())


def _from_pandas(pandas: Any, frame: Any) -> pa.Table:
    index = [
        (name, frame.index.get_level_values(level).to_series())
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    columns = [*index, *frame.items()]
    arrays = [_from_series(pandas, series) for _, series in columns]
    return pa.Table.from_arrays(arrays, [str(name) for name, _ in columns])


def _from_series(pandas: Any, series: Any) -> pa.Array:
    if isinstance(series.dtype, pandas.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        labels = pa.array([str(label) for label in series.cat.categories], pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), labels)
    if isinstance(series.dtype, pandas.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype == np.float64 and not np.isnan(values := series.to_numpy()).any():
        return pa.array(values)  # ten times as fast as letting Arrow look for NaN
    try:
        array = pa.array(series, from_pandas=True)
        if not getattr(array.type, "extension_name", "").startswith("pandas."):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    # Mixed objects, periods and intervals have no SQL type but text.
    return pa.array(series.astype(str).to_numpy(object), pa.large_string(), mask=series.isna().to_numpy())


def _scannable(request: ReadRequest, table: pa.Table) -> pa.Table:
    """The table with types that DuckDB reads, in batches that its threads can share."""
    if table.schema.pandas_metadata:
        table = table.drop_columns(list(filter(request.is_unwanted_index, table.schema.names)))
    for position, kind in enumerate(table.schema.types):
        if pa.types.is_float16(kind) or pa.types.is_decimal256(kind):
            wider = table.column(position).cast(pa.float32() if pa.types.is_float16(kind) else pa.float64())
            table = table.set_column(position, table.schema.names[position], wider)
    if table.num_rows <= BATCH_ROWS:
        return table
    return pa.Table.from_batches(table.to_batches(BATCH_ROWS), table.schema)
