"""The options of loading and searching, checked once."""

from sqlslice.options.checks import is_number, split_options
from sqlslice.options.data import DEFAULT_BINS, ERROR_SOURCES, DataOptions
from sqlslice.options.search import STRATEGIES, SearchOptions, checked_strategies

__all__ = [
    "DEFAULT_BINS",
    "ERROR_SOURCES",
    "STRATEGIES",
    "DataOptions",
    "SearchOptions",
    "checked_strategies",
    "is_number",
    "split_options",
]
