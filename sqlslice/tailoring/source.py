"""Describes where rows can be bought, and at what price."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from sqlslice.errors import DataError, OptionError, SqlsliceError, suggest
from sqlslice.execution.session import StatementError
from sqlslice.readers import ReadOptions
from sqlslice.readers.addresses import is_postgres, is_remote, without_password
from sqlslice.tailoring.request import amount


def address_in(data: object) -> str | None:
    """The data, if it is a URL or a connection string. Those may hold a secret, and are never stored."""
    return data if isinstance(data, str) and ("://" in data or is_postgres(data)) else None


def without_address(text: str, data: object) -> str:
    """The text with a file's URL stripped of its secrets, and with no trace of where a database is."""
    if not (address := address_in(data)):
        return text
    public = without_password(address)
    text = text.replace(address, public)
    return text if is_remote(address) else text.replace(public, "its database")


class Source:
    """Rows for sale at `cost` each.

    `data` is anything that `find` reads, or a PostgreSQL URL; None is the database given as `db`.
    `options` are the read options, such as `table` or `query`. `id` names a column that tells rows apart;
    without it, a row is known by its content. A `filterable` source is asked for matching rows only.
    """

    def __init__(
        self,
        data: object = None,
        name: str | None = None,
        cost: float = 1.0,
        id: str | None = None,
        filterable: bool = False,
        **options: Any,
    ) -> None:
        known = [field.name for field in fields(ReadOptions)]
        for option in options.keys() - known:
            choices = ["name", "cost", "id", "filterable", *known]
            raise OptionError(f"A source has no option {option!r}. {suggest(option, choices)}")
        if name is not None and (not isinstance(name, str) or not name or address_in(name)):
            raise OptionError(
                "A source's name must be some text, such as 'vendor', and no connection string."
            )
        if id is not None and not isinstance(id, str):
            raise OptionError(f"id is {id!r}; expected the name of one column.")
        if not isinstance(filterable, bool):
            raise OptionError(f"filterable is {filterable!r}; expected True or False.")
        self.data, self.options = data, ReadOptions(**options)
        if data is None and not (self.options.table or self.options.query):
            raise OptionError("A source has no data. Give it a path, a frame, a table or a query.")
        self.name = name or self._own_name()
        self.price = amount("cost", cost)
        self.id, self.filterable = id, filterable

    @property
    def cost(self) -> float:
        return float(self.price)

    def _own_name(self) -> str | None:
        is_path = isinstance(self.data, str | os.PathLike) and not address_in(self.data)
        parts = [str(self.data) if is_path else None, self.options.table]
        return None if self.options.query else ":".join(filter(None, parts)) or None

    def __repr__(self) -> str:
        return f"Source(name={self.name!r}, cost={self.cost}, id={self.id!r}, filterable={self.filterable})"


@contextmanager
def errors_naming(source: Source, name: str) -> Iterator[None]:
    """Add the source's name to any sqlslice error of the block, and remove its address."""
    try:
        yield
    except SqlsliceError as error:
        kind, reason = (
            (DataError, error.reason) if isinstance(error, StatementError) else (type(error), str(error))
        )
        reason = without_address(reason, source.data)
        raise kind(
            f"The source {name!r} cannot be used: {reason.rstrip('.')}. "
            "Nothing was paid in this call, and earlier purchases are kept."
        ) from (None if address_in(source.data) else error)
