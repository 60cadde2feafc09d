"""Long steps say how far they are; whoever shows progress listens."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Listener = Callable[[str, float | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(step: str, done: float | None = None) -> None:
    """Announce a step, and the share of it that is done if that is known."""
    if listener := _listener.get():
        listener(step, done)


def counted(step: str, items: Sequence[Item]) -> Iterator[Item]:
    """The items, with a report on every hundredth."""
    for place, item in enumerate(items):
        if place % 100 == 99:
            report(step, place / len(items))
        yield item


@contextmanager
def watch(listener: Listener) -> Iterator[None]:
    """Call `listener(step, done)` for the work that this thread does inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
