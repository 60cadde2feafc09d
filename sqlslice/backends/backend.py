"""What the search needs of an engine: to put a question to every chunk of rows, and merge the answers."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import pyarrow as pa

from sqlslice.backends.binned import Binned, Encoder
from sqlslice.backends.context import ExecutionContext

Partial = TypeVar("Partial")


class ColumnAggregate(ABC, Generic[Partial]):
    """A question about the values of some SQL expressions. It may be pickled and answered elsewhere."""

    columns: list[str]

    @abstractmethod
    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> Partial:
        """`chunk` holds the `columns`, and `first_row` counts the rows before it, as far as is known."""

    @abstractmethod
    def merge(self, first: Partial, second: Partial) -> Partial: ...


class BinnedAggregate(ABC, Generic[Partial]):
    """A question about binned rows. It may be pickled and answered elsewhere."""

    def features(self) -> list[int] | None:
        """The features whose codes it reads, if they are likely to be few."""
        return None

    @abstractmethod
    def partial(self, chunk: Binned, context: ExecutionContext) -> Partial: ...

    @abstractmethod
    def merge(self, first: Partial, second: Partial) -> Partial: ...


class Backend(Protocol):
    """A fixed set of rows. If it is empty, a question is put to one empty chunk."""

    def __len__(self) -> int: ...

    def aggregate_columns(self, survey: ColumnAggregate[Partial]) -> Partial: ...

    def aggregate(self, encoder: Encoder, question: BinnedAggregate[Partial]) -> Partial: ...
