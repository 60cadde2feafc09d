"""The key that tells rows apart, and the one check of its values, on DuckDB and on Spark."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlslice.errors import DataError, option_name
from sqlslice.execution.templates import identifier
from sqlslice.options import DataOptions
from sqlslice.storage.engine import Engine

_PROBLEMS = {
    "missing": "{rows:,} of the {what} have no {id}. Every row needs an id.",
    "repeated": "{rows:,} of the {what} have a duplicate {id}; the first is {first}. "
    "Ids must be unique: remove the copies.",
    "unknown": "{rows:,} of the {what} have an unknown {id}; the first is {first}. "
    "Give only ids of stored rows.",
    "taken": "{rows:,} of the {what} have a duplicate {id}, which a stored row has already; the first is "
    "{first}. To replace rows, use {upsert}.",
}


class KnownIds(NamedTuple):
    """The ids of `stored` that are in none of the relations `without`, and those of the relations `also`."""

    stored: str | None = None
    without: Sequence[str] = ()
    also: Sequence[str] = ()


def key_of(options: DataOptions) -> list[str]:
    """The id's columns; none if the rows have no id."""
    return [options.id] if isinstance(options.id, str) else list(options.id or ())


def id_type(key: Sequence[str], types: Mapping[str, str]) -> str:
    """The SQL type of an id in the log of changes."""
    if len(key) > 1:
        return struct_type({name: types[name] for name in key})
    return types[key[0]] if key else "BIGINT"


def struct_type(types: Mapping[str, str]) -> str:
    return f"STRUCT({', '.join(f'{identifier(name)} {kind}' for name, kind in types.items())})"


def check_ids(
    engine: Engine,
    given: str,
    key: Sequence[str],
    what: str,
    known: KnownIds | None = None,
    refused: str | None = None,
) -> tuple[int, int]:
    """Count the rows, and those with a known id.

    Ids must be present and unique. `refused` also bars "unknown" or "taken" ones.
    """
    terms = {"given": given, "key": list(map(engine.column, key)), **(known or KnownIds())._asdict()}
    [(rows, distinct, found)] = engine.fetch("changes/count_ids", **terms)
    if distinct == rows and not {"unknown": rows - found, "taken": found, None: 0}[refused]:
        return rows, found
    problems = engine.fetch("changes/check_ids", **terms)
    problem, count, first = min(
        row for row in problems if row[0] and row[0] in ("missing", "repeated", refused)
    )
    id = repr(key[0] if len(key) == 1 else tuple(key))
    raise DataError(
        _PROBLEMS[problem].format(rows=count, what=what, id=id, first=first, upsert=option_name("upsert"))
    )
