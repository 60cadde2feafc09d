"""The few operations from which a change is checked and computed. DuckDB and Spark each provide them."""

from collections.abc import Mapping
from typing import Any, Protocol

from sqlslice.backends.backend import Backend
from sqlslice.readers import Extract


class Engine(Protocol):
    """A relation is text that stands in a FROM clause. A `step` is a template that both engines accept."""

    updates_in_place: bool  # if so, new errors are applied without the row's other columns

    @property
    def stored(self) -> str:
        """The relation of all stored rows."""

    def column(self, name: str) -> str:
        """A column of the data, as this engine's SQL names it."""

    def stage(self, extract: Extract) -> str:
        """Copy given data, so that every later read finds the same rows."""

    def where(self, relation: str, types: Mapping[str, str], condition: str) -> str:
        """The rows of a relation, which has these columns, that meet a condition in DuckDB's SQL."""

    def subquery(self, step: str, /, **values: object) -> str:
        """A relation that is computed whenever it is read."""

    def keep(self, relation: str) -> str:
        """A relation that is computed once, and stays the same when the stored rows change."""

    def fetch(self, step: str, /, **values: object) -> list[tuple[Any, ...]]: ...

    def backend(self, relation: str, condition: str | None, count: int | None) -> Backend:
        """The rows that meet the condition, for the search. `count` is their number, if that is known."""
