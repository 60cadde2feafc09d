"""Reads every input format: files, frames, tables and queries become a typed DuckDB relation."""

from sqlslice.readers.addresses import is_postgres, is_remote, without_password
from sqlslice.readers.databases import from_connection
from sqlslice.readers.extract import Extract, open_data
from sqlslice.readers.options import ReadOptions

__all__ = [
    "Extract",
    "ReadOptions",
    "from_connection",
    "is_postgres",
    "is_remote",
    "open_data",
    "without_password",
]
