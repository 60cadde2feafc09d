"""Opens a path or a table as a Spark DataFrame, in the formats that carry their own types."""

import os
import re
from functools import partial
from pathlib import Path

from sqlslice.errors import DataError, OptionError, option_name
from sqlslice.readers import without_password
from sqlslice.readers.listing import find_table, list_files
from sqlslice.spark.session import Frame, Spark, SparkError, attach, functions, translated

_UNTYPED = re.compile(r"\.(csv|tsv|txt|json|jsonl|ndjson|xlsx?|duckdb|db)(\.\w+)?/?$", re.IGNORECASE)
_FORMATS = "Spark reads Parquet (a file, folder or glob), ORC (a path that ends in .orc) and tables."
_INFER_PARTITIONS = "spark.sql.sources.partitionColumnTypeInference.enabled"


def read(address: str | None, path: str | os.PathLike[str] | None = None, table: str | None = None) -> Frame:
    """Parquet or ORC files, or a table of the catalog, in the session that `attach(address)` gives."""
    if (path is None) == (table is None):
        raise OptionError("Spark reads either a path or a table; give exactly one of them.")
    location = "" if path is None else os.fspath(path)
    if _UNTYPED.search(location):
        raise DataError(
            f"{without_password(location)} is not read through Spark, which could misread its values without "
            f"a word. {_FORMATS} Read it without Spark, or convert it to Parquet."
        )
    spark = attach(address)
    with translated(f"read {table or without_password(location)}", _FORMATS):
        frame = _read_files(spark, location) if location else spark.read.table(table)
        return with_integers(frame)  # Spark Connect looks at the data only now


def with_integers(frame: Frame) -> Frame:
    """The frame with integers for decimals that have no fraction, where their values fit."""
    for field in frame.schema:
        if re.fullmatch(r"decimal\(\d+,0\)", field.dataType.simpleString()):
            frame = _cast_if_exact(frame, field.name, "long")
    return frame


def is_uri(location: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+.-]+:/", location))


def as_uri(location: str) -> str:
    """Spark would look for a bare path on the cluster's default file system."""
    return location if is_uri(location) else f"file:{Path(location).expanduser().absolute().as_posix()}"


def unglobbed(location: str) -> str:
    """Spark reads every path as a pattern."""
    return re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", location)


def _read_files(spark: Spark, location: str) -> Frame:
    paths, options = _paths(spark, location)
    kind = "orc" if location.lower().rstrip("/").endswith(".orc") else "parquet"
    load = partial(spark.read.load, paths, kind, mergeSchema=True, **options)
    setting = spark.conf.get(_INFER_PARTITIONS)
    try:
        spark.conf.set(_INFER_PARTITIONS, "false")
        frame = load()
        fields = frame.schema
    finally:
        spark.conf.set(_INFER_PARTITIONS, setting)
    # Spark would read the partition folders shop=007 and shop=7 as one number.
    keys = {key for path in frame.inputFiles() for key in re.findall(r"([^/=]+)=[^/]*/", path)}
    for field in load().schema if keys else ():
        if field.dataType != fields[field.name].dataType:
            kind = "long" if field.dataType.typeName() == "integer" else field.dataType.simpleString()
            frame = _cast_if_exact(frame, field.name, kind)
    return frame.drop(*(name for name in frame.columns if re.fullmatch(r"__index_level_\d+__", name)))


def _cast_if_exact(frame: Frame, name: str, kind: str) -> Frame:
    """Give a column this type, unless that changes how one of its values is written."""
    column = functions().col("`" + name.replace("`", "``") + "`")
    same = column.try_cast(kind).cast("string").eqNullSafe(column.cast("string"))
    return frame.withColumn(name, column.try_cast(kind)) if frame.where(~same).isEmpty() else frame


def _paths(spark: Spark, location: str) -> tuple[list[str], dict[str, str]]:
    """What Spark is to load, and with which options. Files on this machine are listed as without Spark."""
    listing = None if is_uri(location) and not location.startswith("file:") else list_files(location)
    if listing and listing.paths and not listing.is_delta:
        paths = [unglobbed(as_uri(path)) for path in listing.paths.values()]
        return paths, {} if listing.is_file else {"basePath": as_uri(listing.root)}
    pattern = unglobbed(as_uri(listing.root)) if listing and listing.is_delta else location.rstrip("/")
    if table := find_table(pattern, partial(_matches, spark)):
        raise DataError(
            f"{without_password(location)} has files of the {table[0]} table {without_password(table[1])}, "
            f"which also hold deleted rows. Give its name in Spark's catalog with {option_name('table')}."
        )
    return [location], {}


def _matches(spark: Spark, pattern: str) -> list[str]:
    """The pattern, if Spark finds anything there."""
    try:
        with translated("list"):
            spark.read.load(pattern, "binaryFile").schema  # noqa: B018
    except SparkError:
        return []
    return [pattern]
