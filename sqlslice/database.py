"""A database that holds rows, the state of their search, and its history."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from sqlslice.errors import DatabaseError
from sqlslice.store.connection import MEMORY, Location, open_session
from sqlslice.store.schema import claim_schema, inspect_schema


class Database:
    def __init__(
        self,
        database: Location = MEMORY,
        schema: str = "sqlslice",
        read_only: bool = False,
        memory_limit: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.session = open_session(database, schema, read_only, memory_limit, threads)
        standing = inspect_schema(self.session, schema)
        self.read_only = read_only or standing.read_only
        self._claimed = standing.claimed

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One transaction in which the schema exists. Blocks may nest; the outermost commits."""
        if self.read_only:
            raise DatabaseError("The database is open read-only.")
        with self.session.transaction():
            if not self._claimed:
                claim_schema(self.session)
            yield
        self._claimed = True

    def close(self) -> None:
        self.session.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


connect = Database
