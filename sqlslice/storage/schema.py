"""Whose a schema is, and in which format."""

from dataclasses import dataclass

from sqlslice.errors import DatabaseError, option_name
from sqlslice.execution.session import Session, StatementError
from sqlslice.execution.transactions import Transactions

FORMAT_VERSION = 2


@dataclass(frozen=True)
class SchemaContents:
    read_only: bool
    tables: list[str]
    version: int = FORMAT_VERSION

    @property
    def claimed(self) -> bool:
        return bool(self.tables)


def inspect_schema(session: Session, name: str) -> SchemaContents:
    """Refuse a schema that is someone else's, or that a newer sqlslice wrote."""
    [(read_only, tables, views)] = session.rows("execution/schema_contents", name=name)
    found = sorted([*(tables or []), *(views or [])])
    if not found:
        return SchemaContents(read_only, found)
    try:
        [(version, *_)] = session.rows(
            "execution/select", relation=f"{session.schema}.meta", columns=["format_version::INTEGER"]
        )
    except (StatementError, ValueError):
        raise DatabaseError(
            f"The schema {name!r} holds tables that are not sqlslice's ({', '.join(map(repr, found[:5]))}). "
            f"sqlslice needs a schema of its own: choose another name with {option_name('schema')}."
        ) from None
    if version not in range(1, FORMAT_VERSION + 1):
        raise DatabaseError(
            f"The schema {name!r} is in format version {version}, and this sqlslice reads up to version "
            f"{FORMAT_VERSION}. Upgrade sqlslice to open it."
        )
    return SchemaContents(read_only, found, version)


@dataclass
class SchemaClaim:
    """A schema is sqlslice's once it holds the table `meta`, which the first write creates."""

    session: Session
    name: str
    transactions: Transactions
    committed: bool

    def exists(self) -> bool:
        claimed = self.committed or inspect_schema(self.session, self.name).claimed
        if not self.transactions.is_open:  # an open transaction may yet be rolled back
            self.committed = claimed
        return claimed

    def make(self) -> None:
        if not self.exists():
            self.session.run("execution/create_schema", format_version=FORMAT_VERSION)
