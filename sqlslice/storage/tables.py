"""Reads and writes whole tables of sqlslice's schema."""

import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array, arrow_table
from sqlslice.execution.session import Session
from sqlslice.measures.sums import Sums


def read_table(session: Session, table: str) -> pl.DataFrame:
    return pl.DataFrame(session.arrow("execution/select", relation=f"{session.schema}.{table}"))


def write_table(session: Session, table: str, rows: pa.Table, replace: bool) -> None:
    session.run("storage/write", {"sqlslice_rows": rows}, table=table, replace=replace)


def sums_table(keys: dict[str, Array], sums: Sums) -> pa.Table:
    """A row for each column of the sums."""
    return arrow_table(keys | dict(zip(sums.names, sums.array, strict=True)))


def read_sums(rows: pl.DataFrame, names: tuple[str, ...]) -> Sums:
    return Sums(names, rows.select(names).to_numpy().T.astype("int64"))
