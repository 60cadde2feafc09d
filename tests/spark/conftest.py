"""A local Spark session, and the fixture that runs a test on both engines."""

import importlib.util
import os
import shutil

import pytest

import sqlslice.spark


@pytest.fixture(scope="session")
def needs_spark():
    if not importlib.util.find_spec("pyspark"):
        pytest.skip("pyspark is not installed")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        pytest.skip("Java is neither on PATH nor in JAVA_HOME")


@pytest.fixture(scope="session")
def spark(needs_spark):
    session = sqlslice.spark.attach("local[2]")
    session.conf.set("spark.sql.shuffle.partitions", 2)
    session.conf.set("spark.sql.session.timeZone", "America/New_York")
    gateway = session.sparkContext._gateway
    yield session
    session.active().stop()
    gateway.shutdown()
    gateway.proc.stdin.close()  # which ends the JVM
    gateway.proc.wait()


@pytest.fixture(scope="session")
def in_spark(spark):
    """Turns a polars frame into a Spark DataFrame."""
    from pyspark.sql.pandas.types import from_arrow_schema

    def convert(frame, parts=2):
        table = frame.to_arrow()
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return spark.active().createDataFrame(table, schema).repartition(parts)

    return convert


@pytest.fixture(params=["duckdb", "spark"])
def engine(request):
    """Turns a polars frame into data for one of the engines."""
    return request.getfixturevalue("in_spark") if request.param == "spark" else lambda frame: frame
