"""The one way in for rows: files, frames, tables and queries become a typed DuckDB relation."""

from sqlslice.readers.extract import Extract, ReadOptions, open_data

__all__ = ["Extract", "ReadOptions", "open_data"]
