"""The one way in for rows: files, frames, tables and queries become a typed DuckDB relation."""

from sqlslice.readers.databases import from_connection
from sqlslice.readers.extract import Extract, open_data
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.postgres import is_postgres, without_password

__all__ = ["Extract", "ReadOptions", "from_connection", "is_postgres", "open_data", "without_password"]
