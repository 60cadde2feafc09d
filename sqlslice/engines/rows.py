"""What the search needs of an engine: to put a question to every chunk of rows, and merge the answers."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import pyarrow as pa

from sqlslice.engines.bench import Bench
from sqlslice.engines.binned import Binned, Encoder

Answer = TypeVar("Answer")


class Survey(ABC, Generic[Answer]):
    """A question about the values of some SQL expressions. It may be pickled and answered elsewhere."""

    columns: list[str]

    @abstractmethod
    def answer(self, chunk: pa.Table, first_row: int, threads: int) -> Answer:
        """`chunk` holds the `columns`, and `first_row` counts the rows before it, as far as is known."""

    @abstractmethod
    def merge(self, first: Answer, second: Answer) -> Answer: ...


class Question(ABC, Generic[Answer]):
    """A question about binned rows. It may be pickled and answered elsewhere."""

    def features(self) -> list[int] | None:
        """The features whose codes it reads, if they are likely to be few."""
        return None

    @abstractmethod
    def answer(self, chunk: Binned, bench: Bench) -> Answer: ...

    @abstractmethod
    def merge(self, first: Answer, second: Answer) -> Answer: ...


class Rows(Protocol):
    """A fixed set of rows. If it is empty, a question is put to one empty chunk."""

    def __len__(self) -> int: ...

    def survey(self, survey: Survey[Answer]) -> Answer: ...

    def measure(self, encoder: Encoder, question: Question[Answer]) -> Answer: ...
