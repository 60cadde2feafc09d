"""Reads a task from its TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from sqlslice.errors import OptionError
from sqlslice.execution.connection import MEMORY
from sqlslice.loop.task import PARTS, Task
from sqlslice.tailoring.source import address_in


def read_task(path: str | os.PathLike[str]) -> Task:
    """Read a TOML task file. Its paths are relative to it, and by default its database lies beside it."""
    path = Path(path).expanduser()
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise OptionError(f"The task file {path} cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise OptionError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except ValueError as error:
        raise OptionError(f"{path} is not a TOML task file: {error}. Correct it.") from None
    folder = path.absolute().parent
    keys.setdefault("database", path.with_suffix(".duckdb").name)
    for key in keys.keys() & {*PARTS, "sources", "database"}:
        keys[key] = _anchored(keys[key], folder)
    try:
        return Task(**keys)
    except OptionError as error:
        raise OptionError(f"{path}: {error}") from None


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_anchored(each, folder) for each in value]
    if isinstance(value, dict) and "data" in value:
        return value | {"data": _anchored(value["data"], folder)}
    if isinstance(value, str) and value not in ("", MEMORY) and not address_in(value):
        return str(folder / Path(value).expanduser())
    return value


def as_task(task: Task | str | os.PathLike[str]) -> Task:
    if not isinstance(task, Task | str | os.PathLike):
        raise OptionError(f"task is a {type(task).__name__}; expected a Task or the path of a task file.")
    return task if isinstance(task, Task) else read_task(task)
