"""sqlslice finds the slices of a table that a model fails on."""

from sqlslice.database import Database, connect
from sqlslice.errors import SqlsliceError

__all__ = ["Database", "SqlsliceError", "connect"]
