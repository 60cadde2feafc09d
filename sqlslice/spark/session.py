"""Starts or finds a Spark session, and turns Spark's failures into sqlslice's."""

import logging
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlslice import progress
from sqlslice.errors import OptionError, SqlsliceError, require

# Classic Spark and Spark Connect have classes of their own for these, and pyspark may be absent.
Spark = Any
Frame = Any

_ADDRESS = re.compile(r"local(\[.+\])?|local-cluster\[.+\]|yarn|(spark|k8s|sc)://.+")
_CONNECT_SECONDS = 10
_LOCAL_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.extraJavaOptions": "-Dlog4j2.configurationFile="
    + Path(__file__).with_name("quiet.properties").as_uri(),
}


class SparkError(SqlsliceError):
    """Spark is out of reach, or a job failed in it."""


def attach(address: str | None = None) -> Spark:
    """The active session. If there is none, start one on a master or a Spark Connect server (`sc://`)."""
    sessions = require("pyspark.sql", "spark").SparkSession
    if address is None:
        return _active(sessions)
    if not isinstance(address, str) or not _ADDRESS.fullmatch(address):
        raise OptionError(
            f"The Spark address is {_without_token(address)!r}; expected a master such as 'local[2]' or "
            "'spark://host:7077', or Spark Connect such as 'sc://host:15002'."
        )
    progress.report("Starting Spark")
    _silence_query_logs()
    builder = sessions.builder.appName("sqlslice")
    with translated(f"start at {_without_token(address)}"):
        if address.startswith("sc://"):
            _await_server(address)
            return builder.remote(address).getOrCreate()
        if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
            raise SparkError(
                "Spark needs Java 17 or later, and none was found. Install it, or set JAVA_HOME."
            )
        if address.startswith("local"):
            _prepare_this_machine()
            builder = builder.config(map=_LOCAL_SETTINGS)
        return builder.master(address).getOrCreate()


def is_local(spark: Spark) -> bool:
    """Whether the driver and all executors are on this machine."""
    return not _is_connect(spark) and spark.conf.get("spark.master").startswith("local")


def is_stopped(spark: Spark) -> bool:
    return spark.is_stopped if _is_connect(spark) else spark.sparkContext._jsc is None


def functions() -> Any:
    return require("pyspark.sql.functions", "spark")


@contextmanager
def translated(action: str, advice: str = "Spark's log has the details.") -> Iterator[None]:
    """Raise what Spark raises in the block as one SparkError."""
    # Only Arrow crosses between sqlslice and Spark.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("pyspark", "py4j", "grpc") and not isinstance(
            error, ConnectionError
        ):
            raise
        raise SparkError(_explanation(action, str(error) or repr(error), advice)) from error


def _explanation(action: str, report: str, advice: str) -> str:
    if missing := re.search(r"No module named '(\w+)", report):
        return (
            f"Spark's executors lack the Python package {missing[1]!r}. Install sqlslice, in this version "
            "and with its spark extra, in the Python that they run, or set PYSPARK_PYTHON to one that has it."
        )
    # Of a Python traceback or a chain of Java causes, the last exception says most.
    causes = re.findall(r"^(?:Caused by: |: )?[\w.]+(?:Error|Exception): (.+)", report, re.MULTILINE)
    reason = causes[-1] if causes else report.strip().splitlines()[0]
    return f"Spark failed to {action}; nothing was changed: {reason[:400].rstrip('.')}. {advice}"


def _active(sessions: Any) -> Spark:
    with suppress(require("pyspark.errors", "spark").PySparkException):
        return sessions.active()
    raise SparkError(
        "This needs the rows, which are in Spark, and no Spark session is active. Start one first, for "
        "example with sqlslice.spark.attach('local[2]'), or pass --spark ADDRESS on the command line."
    )


def _is_connect(spark: Spark) -> bool:
    return ".connect." in type(spark).__module__


def _without_token(address: object) -> str:
    return str(address).partition(";")[0]


def _await_server(address: str) -> None:
    """Spark's own client would keep trying for ten minutes."""
    grpc, client = require("grpc", "spark"), require("pyspark.sql.connect.client", "spark")
    with client.DefaultChannelBuilder(address).toChannel() as channel:
        ready = grpc.channel_ready_future(channel)
        try:
            ready.result(_CONNECT_SECONDS)
        except grpc.FutureTimeoutError:
            ready.cancel()
            raise SparkError(
                f"No Spark Connect server answers at {_without_token(address)}. Check the address."
            ) from None


def _prepare_this_machine() -> None:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)


def _silence_query_logs() -> None:
    """pyspark would print each failed query, with its Java stack, beside the error."""
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        require("pyspark.logger", "spark").PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
