"""Reads a table or a query from the session's own database, or from a DuckDB file."""

from dataclasses import replace
from pathlib import Path

import duckdb

from sqlslice.errors import DatabaseError, DataError, OptionError, option, suggest
from sqlslice.execution.session import Session, StatementError, translated
from sqlslice.execution.templates import identifier
from sqlslice.readers.frames import read_relation
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.source import DATABASE_SUFFIXES, File, RawRows, ReadRequest, check_names, reading

_ADVICE = "Check the table or query."


def read_own(request: ReadRequest) -> RawRows:
    with reading(name := request.options.selection, _ADVICE):
        relation, stored = _select(request.session, request.options)
        source = request.describe(name, relation)
    check_names(list(source.types), name)
    return replace(
        source, costly=not stored, relation=request.session.subquery("readers/uncollated", source=source)
    )


def read_file(request: ReadRequest, file: File) -> RawRows:
    """Copy the rows through a connection of their own: an attachment could not end inside a transaction."""
    with (other := _connect(request.session, file.path)).connection:
        if not request.options.selection:
            listed = ", ".join(repr(table) for _, _, table, _ in other.rows("readers/tables")[:20]) or "none"
            advice = f"give {option('table')} or {option('query')}"
            raise OptionError(f"{file} is a DuckDB database; {advice}. Its tables: {listed}.")
        with reading(name := f"{request.options.selection} in {file}", _ADVICE):
            return read_relation(request, name, _relation(other, request.options))


def from_connection(
    connection: duckdb.DuckDBPyConnection, options: ReadOptions
) -> tuple[duckdb.DuckDBPyRelation | None, ReadOptions]:
    """The `data` and `options` with which `open_data` reads a table or query of the user's own connection.

    Other connections cannot see its temporary tables and registered frames, so it runs what names them.
    """
    user, text = Session(connection, borrowed=True), (options.table or options.query or "").casefold()
    private = [table for catalog, _, table, _ in user.rows("readers/tables") if catalog == "temp"]
    if not any(table.casefold() in text for table in private):
        return None, options
    with reading(options.selection, _ADVICE):
        return _relation(user, options), replace(options, table=None, query=None)


def _relation(session: Session, options: ReadOptions) -> duckdb.DuckDBPyRelation:
    select = session.render("execution/select", relation=_select(session, options)[0])
    with translated("readers/query"):
        return session.connection.sql(select)


def _select(session: Session, options: ReadOptions) -> tuple[str, bool]:
    """What stands in a FROM clause, and whether that is a stored table."""
    if options.table:
        return _table(session, options.table, options.table_parts)
    if options.query:
        return _query(session, options.query), False
    raise OptionError("No data was given; expected a path or a data frame, or else table or query.")


def _table(session: Session, name: str, parts: list[str]) -> tuple[str, bool]:
    tables = session.rows("readers/tables")
    for catalog, schema, table, stored in tables:
        spellings = (table, f"{schema}.{table}", f"{catalog}.{table}", f"{catalog}.{schema}.{table}")
        if {name.casefold(), ".".join(parts).casefold()} & set(map(str.casefold, spellings)):
            return ".".join(map(identifier, (catalog, schema, table))), stored
    advice = suggest(name, [table for _, _, table, _ in tables]) if tables else "The database has no tables."
    raise DataError(f"There is no table {name!r}. {advice}")


def _query(session: Session, query: str) -> str:
    with translated("readers/query"):
        statements = session.connection.extract_statements(query)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise OptionError(f"{option('query')} takes a single SELECT statement; give one that only reads.")
        # As a subquery, its duplicate columns would be renamed.
        check_names(session.connection.sql(query).columns, "the query")
    encoded = query.encode()
    ends = [start for start, _ in duckdb.tokenize(query) if encoded[start : start + 1] == b";"]
    return f"(\n{encoded[: ends[0] if ends else None].decode()}\n)"


def _connect(session: Session, path: Path) -> Session:
    for catalog, attached in session.rows("readers/databases"):
        if Path(attached).exists() and path.samefile(attached):
            sibling = session.sibling()
            sibling.run("execution/use", catalog=catalog)
            return sibling
    # Given a data file's bare name, DuckDB would open an in-memory view of it.
    address = str(path) if path.suffix in DATABASE_SUFFIXES else f"duckdb:{path}"
    try:
        with translated("open"):
            try:
                return Session(duckdb.connect(address, read_only=True))
            except duckdb.ConnectionException:  # this process has it open for writing
                return Session(duckdb.connect(address))
    except StatementError as error:
        raise DatabaseError(
            f"{path} cannot be opened: {error.reason.splitlines()[0]} "
            "Expected a DuckDB database that no other program is writing to."
        ) from error
