"""Opens sources as relations with the same columns, and counts what they hold for the quotas."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from sqlslice import progress
from sqlslice.errors import DataError, OptionError
from sqlslice.execution.session import Session, StatementError
from sqlslice.readers import Extract, open_data
from sqlslice.tailoring.columns import (
    Columns,
    Types,
    check_columns,
    common_type,
    required_types,
    shared_names,
    spelling,
)
from sqlslice.tailoring.source import Source, errors_naming


@dataclass(frozen=True)
class PastPurchases:
    """What earlier purchases fix for later ones: the paid rows, the columns and what identifies a row."""

    draws: int = 0
    paid: str | None = None  # the table of rows that are paid for
    columns: Types | None = None
    identities: Mapping[str, Types] | None = None  # by source name


@dataclass
class OpenSource:
    """A source that has been opened as a DuckDB relation."""

    session: Session
    source: Source
    name: str
    relation: str
    columns: Types  # what it delivers
    identity: Types  # the columns whose values identify a row
    quotas: list[str]
    paid: str | None
    exact: bool  # count without copies, which is slower
    notes: list[str]

    @property
    def id(self) -> str | None:
        """Ids hold within a name. A nameless source's are just part of the content."""
        return spelling(self.source.id, self.identity) if self.source.id and self.source.name else None

    @property
    def filterable(self) -> bool:
        return self.source.filterable

    @cached_property
    def filters(self) -> list[int | None]:
        """The ways to ask for rows: the index of a quota to filter by, or None for no filter."""
        return list(range(len(self.quotas))) if self.filterable else [None]

    @cached_property
    def match_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Flags of shape (combinations, quotas) for the quotas that rows match, and each one's row count."""
        progress.report(f"Counting the rows of {self.name}")
        with errors_naming(self.source, self.name):
            counted = self.session.arrow("tailoring/match_counts", opened=self, quotas=self.quotas)
        return as_flags(counted.columns[1:]), counted[0].to_numpy()

    @property
    def remaining(self) -> np.ndarray:
        return self.count_by_filter(*self.match_counts)

    @property
    def size(self) -> int:
        """The rows that can be drawn."""
        matches, sizes = self.match_counts
        return int((sizes[matches.any(axis=1)] if self.filterable else sizes).sum())

    def count_by_filter(self, matches: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
        """Shape (filters, quotas + 1): the rows that pass a filter and match a quota, then all that pass."""
        sizes = np.ones(len(matches)) if sizes is None else sizes.astype(float)
        passing = matches.T * sizes if self.filterable else sizes[None, :]
        return np.column_stack([passing @ matches, passing.sum(axis=1)])


def as_flags(columns: Sequence[pa.ChunkedArray]) -> np.ndarray:
    return np.column_stack([column.to_numpy() for column in columns]).astype(bool, copy=False)


class SourceOpener:
    """Opens all sources before any is drawn from, so that a broken one costs nothing."""

    def __init__(self, session: Session, history: PastPurchases, cleanup: ExitStack) -> None:
        self._session, self._history, self._cleanup = session, history, cleanup

    def open_all(
        self, sources: Sequence[Source], quotas: list[str], columns: Columns, exact: bool = False
    ) -> list[OpenSource]:
        named = _by_name(sources)
        required = required_types(columns, self._history.columns)
        known = {name: kind for name, kind in (required or {}).items() if kind}
        extracts = {name: self._open(source, name, known) for name, source in named.items()}
        found = [extract.types for extract in extracts.values()]
        names = list(required or shared_names(found, [source.id for source in sources]))
        for name, source in named.items():
            with errors_naming(source, name):
                needed = [*names, *filter(None, [source.id]), *self._identity(source)]
                check_columns(extracts[name].types, needed, needed if columns is None else None)
        types = {name: known.get(name) or str(common_type(self._session, name, found)) for name in names}
        return [
            self._conformed(source, name, extracts[name], types, quotas, exact)
            for name, source in named.items()
        ]

    def _identity(self, source: Source) -> Types:
        return (self._history.identities or {}).get(source.name or "", {})

    def _open(self, source: Source, name: str, types: Types) -> Extract:
        progress.report(f"Opening {name}")
        types = {**self._identity(source), **types}
        named = [*types, *filter(None, [source.id])]
        with errors_naming(source, name):
            opened = open_data(self._session, source.data, source.options, named=named, types=types or None)
            return self._cleanup.enter_context(opened)

    def _conformed(
        self, source: Source, name: str, extract: Extract, types: Types, quotas: list[str], exact: bool
    ) -> OpenSource:
        if not types.items() <= extract.types.items():
            extract = self._open(source, name, types)
        relation = extract.relation
        with errors_naming(source, name):
            self._check_quotas(relation, quotas)
            if extract.costly:
                relation = self._cleanup.enter_context(
                    self._session.temporary("execution/select", relation=relation)
                )
        # A column that the source gains later must not make its old rows look new.
        identity = self._identity(source) or extract.types
        if source.id and not spelling(source.id, identity):
            raise OptionError(
                f"The id {source.id!r} of the source {name!r} was no column at earlier purchases, "
                "so it cannot tell which rows are paid for. Leave the id out."
            )
        paid, notes = self._history.paid, [f"{name}: {note}" for note in extract.notes]
        return OpenSource(self._session, source, name, relation, types, identity, quotas, paid, exact, notes)

    def _check_quotas(self, relation: str, quotas: list[str]) -> None:
        for quota in quotas:
            try:
                kinds = self._session.types("tailoring/quota", relation=relation, quota=quota)
            except StatementError as error:
                raise DataError(f"the quota {quota!r} does not fit it. {error.reason}") from error
            if list(kinds.values()) != ["BOOLEAN"]:
                raise OptionError(f'the quota {quota!r} is no condition. Write one such as "month >= 6"')


def _by_name(sources: Sequence[Source]) -> dict[str, Source]:
    if not isinstance(sources, Sequence) or not sources or not all(isinstance(s, Source) for s in sources):
        raise OptionError(
            "sources must be a list of one or more Source objects: [Source('a.parquet', cost=1)]."
        )
    named: dict[str, Source] = {}
    for position, source in enumerate(sources, start=1):
        name = source.name or f"source {position}"
        if name in named:
            raise OptionError(f"Two sources are named {name!r}. Give each a name of its own.")
        named[name] = source
    return named
