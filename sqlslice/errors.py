"""Every failure that a user can cause, and the words that messages share."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class SqlsliceError(Exception):
    """The base of all sqlslice errors. The message says what arrived, what was expected and what to do."""


class OptionError(SqlsliceError, ValueError):
    """An option is unknown, out of range or at odds with another."""


class DataError(SqlsliceError, ValueError):
    """The data cannot be read, or cannot be used as it is."""


class DatabaseError(SqlsliceError):
    """The database is locked, foreign, too new or empty, or a statement failed in it."""


class LimitError(SqlsliceError):
    """The job passes a stated limit, or the memory or disk at hand."""


class MissingExtraError(SqlsliceError, ImportError):
    """An optional part of sqlslice is not installed."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest of the choices, or else lists them."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    listed = ", ".join(map(repr, list(folded.values())[:20]))
    return f"Choose from {listed}{', …' if len(folded) > 20 else '.'}"


def require(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the extras."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the package {error.name or module!r}, which is not installed. "
            f"Install the extra that has it: pip install '.[{extra}]' in a clone of sqlslice."
        ) from error
