"""Searches rows that are in Spark. Nothing here imports pyspark until it is needed."""

from sqlslice.spark.reading import read
from sqlslice.spark.session import SparkError, attach

__all__ = ["SparkError", "attach", "read"]
