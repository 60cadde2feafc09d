"""sqlslice finds the slices of a table that a model fails on."""

import importlib
from typing import TYPE_CHECKING, Any

from sqlslice.errors import DatabaseError, DataError, LimitError, OptionError, SqlsliceError

if TYPE_CHECKING:
    from sqlslice.auditing import Audit, audit
    from sqlslice.database import Database, connect
    from sqlslice.measuring import measure
    from sqlslice.result import Result
    from sqlslice.searching import find

__all__ = [
    "Audit",
    "DataError",
    "Database",
    "DatabaseError",
    "LimitError",
    "OptionError",
    "Result",
    "SqlsliceError",
    "audit",
    "connect",
    "find",
    "measure",
]

# Imported on first use, so that `sqlslice --help` loads no engine.
_MODULES = {
    "Database": "database",
    "connect": "database",
    "Result": "result",
    "find": "searching",
    "Audit": "auditing",
    "audit": "auditing",
    "measure": "measuring",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'sqlslice' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sqlslice.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
