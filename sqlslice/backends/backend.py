"""What a backend does: run an aggregate on every chunk of its rows, and merge the partial results."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

import pyarrow as pa

from sqlslice.backends.binned import Binned, Encoder
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.requests import Request

Partial = TypeVar("Partial")

# Runs a request on some binned rows.
Run = Callable[[Request], Any]


class ColumnAggregate(ABC, Generic[Partial]):
    """An aggregate of the values of some SQL expressions. It may be pickled and run elsewhere."""

    columns: list[str]

    @abstractmethod
    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> Partial:
        """`chunk` holds the `columns`, and `first_row` counts the rows before it, as far as is known."""

    @abstractmethod
    def merge(self, first: Partial, second: Partial) -> Partial: ...


class Plan(ABC, Generic[Partial]):
    """How a request is run on a chunk of binned rows. It may be pickled and run elsewhere."""

    def features(self) -> list[int] | None:
        """The features whose codes it reads, if they are likely to be few."""
        return None

    @abstractmethod
    def partial(self, chunk: Binned, context: ExecutionContext) -> Partial: ...

    @abstractmethod
    def merge(self, first: Partial, second: Partial) -> Partial: ...


class Backend(Protocol):
    """A fixed set of rows. If it is empty, an aggregate is run on one empty chunk."""

    def __len__(self) -> int: ...

    def prefetch(self, columns: list[str]) -> None:
        """A hint that all these expressions will be read."""

    def aggregate_columns(self, aggregate: ColumnAggregate[Partial]) -> Partial: ...

    def run(self, encoder: Encoder, request: Request) -> Any: ...
