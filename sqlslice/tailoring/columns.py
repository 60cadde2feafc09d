"""Settles which columns, of which types, all sources must deliver."""

from collections.abc import Mapping, Sequence

import duckdb

from sqlslice.errors import DataError, OptionError
from sqlslice.execution.session import Session
from sqlslice.readers.conform import is_number

Types = dict[str, str]
Columns = Mapping[str, str] | Sequence[str] | None

RESERVED = "sqlslice_"


def required_types(columns: Columns, recorded: Types | None) -> dict[str, str | None] | None:
    """The columns that the caller or earlier purchases demand; a type of None is left to the sources."""
    if columns is None:
        return None if recorded is None else dict(recorded)
    is_list = isinstance(columns, Mapping | Sequence) and not isinstance(columns, str)
    if not is_list or not columns or not all(isinstance(name, str) for name in columns):
        raise OptionError(
            f"columns is {columns!r}; expected names, or names with SQL types: {{'x': 'DOUBLE'}}."
        )
    given = {
        name: _sql_type(name, columns[name]) if isinstance(columns, Mapping) else None for name in columns
    }
    if recorded is None:
        return given
    if given.keys() != recorded.keys() or any(kind not in (None, recorded[n]) for n, kind in given.items()):
        raise OptionError(
            f"columns is {columns!r}, but earlier purchases in this database have {recorded!r}. "
            "Ask for those, or record in another schema."
        )
    return {name: recorded[name] for name in given}


def shared_names(found: Sequence[Types], ids: Sequence[str | None]) -> list[str]:
    """The first source's columns, without an id that only some sources have."""
    own = ids[0] and spelling(ids[0], found[0])
    return [name for name in found[0] if name != own or all(spelling(name, types) for types in found)]


def common_type(session: Session, name: str, found: Sequence[Types]) -> str | None:
    """A type that is not text if a source has one, and wide enough for the numbers of all sources."""
    kinds = list(dict.fromkeys(types[own] for types in found if (own := spelling(name, types))))
    kinds = [kind for kind in kinds if kind != "VARCHAR"] or kinds
    if len(kinds) > 1 and all(is_number(kind) for kind in kinds):
        # DuckDB would settle for FLOAT, which loses digits of the others.
        kinds = ["DOUBLE" if kind == "FLOAT" else kind for kind in kinds]
        return session.types("tailoring/common_type", types=kinds)["common"]
    return kinds[0] if kinds else None


def check_columns(found: Types, needed: Sequence[str], allowed: Sequence[str] | None) -> None:
    """Refuse missing columns, and extra ones unless `allowed` is None."""
    if missing := [name for name in dict.fromkeys(needed) if not spelling(name, found)]:
        raise DataError(f"it lacks the columns {missing}; it has {list(found)}. Add or rename them")
    if allowed is not None and (extra := [name for name in found if not spelling(name, allowed)]):
        raise DataError(f"it has the extra columns {extra}. Remove them, or name the ones to keep in columns")
    if reserved := [name for name in found if name.lower().startswith(RESERVED)]:
        raise DataError(f"the columns {reserved} start with {RESERVED!r}, which sqlslice uses. Rename them")


def spelling(name: str, among: Types | Sequence[str]) -> str | None:
    """How a column is spelled among others; SQL ignores letter case."""
    return next((other for other in among if other.lower() == name.lower()), None)


def _sql_type(name: str, kind: str) -> str:
    try:
        return str(duckdb.sqltype(kind))
    except (duckdb.Error, TypeError):
        raise OptionError(
            f"The type of {name!r} is {kind!r}; expected a SQL type, such as 'DOUBLE'."
        ) from None
