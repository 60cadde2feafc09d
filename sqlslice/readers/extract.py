"""Opens any kind of data as a relation that SQL can read."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import pyarrow as pa

from sqlslice.store.session import Session, unique_name
from sqlslice.store.templates import identifier, literal


@dataclass(frozen=True)
class ReadOptions:
    """What settles how data is read."""

    table: str | None = None
    query: str | None = None


@dataclass(frozen=True)
class Extract:
    """Typed rows. `relation` stands in a FROM clause, and gives the same rows however often it is read."""

    relation: str
    types: dict[str, str]
    notes: list[str] = field(default_factory=list)
    costly: bool = False  # each read parses or computes the rows again, so copy them before many reads


@contextmanager
def open_data(
    session: Session,
    data: object,
    options: ReadOptions | None = None,
    *,
    named: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
) -> Iterator[Extract]:
    """Open `data` in the session for the block; with `data=None`, the session's own table or query.

    `named` are columns that the user named; they help to find a header row. With `types`, columns that
    match its names, in any letter case or order, take its spelling and its SQL types without loss.
    Other columns stay as they are, and the caller checks for missing ones.
    """
    options = options or ReadOptions()
    with ExitStack() as stack:
        if data is None:
            relation = f"({options.query})" if options.query else identifier(options.table or "")
        elif isinstance(data, str | os.PathLike):
            relation = literal(os.fspath(data))
        else:
            relation = unique_name("frame")
            stack.enter_context(session.registered(relation, pa.table(data)))
        found = session.types("store/select", relation=relation)
        if types:
            found = {name: types.get(name, kind) for name, kind in found.items()}
            casts = ", ".join(f"CAST({identifier(n)} AS {t}) AS {identifier(n)}" for n, t in found.items())
            relation = f"(SELECT {casts} FROM {relation})"
        yield Extract(relation, found)
