"""Every failure that a user can cause, and the words that messages share."""

import difflib
import importlib
import shlex
from collections.abc import Iterable
from contextvars import ContextVar
from types import ModuleType

# The command line sets this, so that messages spell options as its user types them.
on_command_line = ContextVar("on_command_line", default=False)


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


def option_name(name: str) -> str:
    """An option as the subject of a sentence: `min_support`, or on the command line `--min-support`."""
    return f"--{name.replace('_', '-')}" if on_command_line.get() else name


def option(name: str, value: object = ...) -> str:
    """An option as the user would type it: `loss=` and `loss='log'`, or `--loss` and `--loss log`."""
    if not on_command_line.get():
        return f"{name}={'' if value is ... else repr(value)}"
    if value is ... or isinstance(value, bool):
        return option_name(f"no_{name}" if value is False else name)
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{option_name(name)} {shlex.quote(text)}"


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
