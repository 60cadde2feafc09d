"""Reads from PostgreSQL through ADBC, and keeps the password out of everything it says."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from sqlslice.errors import DataError, OptionError, SqlsliceError, require
from sqlslice.execution.session import log
from sqlslice.execution.templates import identifier, render
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.source import Request, Source, check_names, reading

# Up to the last @, as people paste passwords without escaping them.
_PASSWORD = re.compile(r"(?<=://)([^:/]*):(.*)@", re.DOTALL)
_PASSWORD_PARAMETER = re.compile(r"(?<=[?&])\w*password=([^&]*)&?", re.IGNORECASE)
_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://", re.IGNORECASE)
_MONEY = (23, 4)
_MAX_DIGITS = 38


def is_postgres(data: object) -> bool:
    return isinstance(data, str) and bool(_SCHEME.match(data))


def without_password(url: str) -> str:
    """The URL as it may be shown or stored."""
    return _PASSWORD.sub(r"\1@", _PASSWORD_PARAMETER.sub("", url)).rstrip("?&")


class Postgres:
    """A read-only connection for a `with` block. All its statements see one snapshot of the database.

    It is no generator, so that no error of the driver, which may quote the URL, is chained to ours.
    """

    def __init__(self, url: str) -> None:
        self.name = without_password(url)
        secrets = [found[1] for found in _PASSWORD.findall(url)] + _PASSWORD_PARAMETER.findall(url)
        # The driver cuts a password at unescaped marks, and may quote the pieces as a host or a port.
        pieces = {piece for secret in secrets for piece in (secret, *re.split("[@/:?]", secret))}
        self._secrets = sorted({*pieces, *map(unquote, pieces)} - {""}, key=len, reverse=True)
        self._driver = require("adbc_driver_postgresql.dbapi", "postgres")
        self._connection = self._call(self._driver.connect, _SCHEME.sub("postgresql://", url, count=1))
        try:
            self.arrow(render("readers/postgres_read_only"))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(self._driver.Error):
            self._connection.close()

    def relation(self, options: ReadOptions) -> str:
        """The table or query of the options, for a FROM clause that gives it an alias."""
        if options.query:
            return f"(\n{options.query.strip().rstrip(';')}\n)"
        if not options.table:
            raise OptionError(f"{self.name} is a PostgreSQL database; give table or query.")
        exact, parts = identifier(options.table), ".".join(map(identifier, options.table.split(".")))
        found = self.arrow(render("readers/postgres_table", spellings=[exact, parts, parts.lower()]))
        if (table := found[0][0].as_py()) is None:
            raise DataError(f"There is no table {options.table!r} in {self.name}. Check its name and schema.")
        return table

    def arrow(self, sql: str) -> pa.Table:
        """Run a statement as it is. NUMERIC arrives as text, and money in cents."""
        with self._cursor(sql) as cursor:
            return self._call(cursor.fetch_arrow_table)

    @contextmanager
    def stream(self, query: str) -> Iterator[pa.RecordBatchReader]:
        """The rows of a SELECT, with NUMERIC and money as numbers, and types that Arrow lacks as text."""
        fields = self.arrow(render("readers/postgres_select", query=query, columns=None)).schema
        check_names(fields.names, self.name)
        columns = {field.name: _transfer(field) for field in fields}
        schema = pa.schema([(name, kind) for name, (_, kind) in columns.items()])
        with self._cursor(render("readers/postgres_select", query=query, columns=columns)) as cursor:
            yield pa.RecordBatchReader.from_batches(schema, self._batches(cursor, schema))

    def _batches(self, cursor: Any, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        reader = self._call(cursor.fetch_record_batch)
        while (batch := self._call(next, reader, None)) is not None:
            yield batch.cast(schema)

    @contextmanager
    def _cursor(self, sql: str) -> Iterator[Any]:
        log.debug("%s", sql)
        with self._connection.cursor() as cursor:
            self._call(cursor.execute, sql)
            yield cursor

    def _call(self, function: Any, *arguments: object) -> Any:
        try:
            return function(*arguments)
        except (self._driver.Error, pa.ArrowException, OSError, ValueError) as error:
            failure = self._failure(str(error))
        raise failure

    def _failure(self, reason: str) -> SqlsliceError:
        for secret in self._secrets:
            reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", reason)
        reason = " ".join(re.split(r"\n(?:LINE|Query was)", reason)[0].split())[:400].rstrip(".")
        return DataError(f"Cannot read from {self.name}: {reason}. Check the URL and the table or query.")


def read_postgres(request: Request, url: str) -> Source:
    with Postgres(url) as server, reading(server.name, "Check the table or query."):
        query = render("readers/postgres_rows", relation=server.relation(request.options))
        with server.stream(query) as stream:
            return request.copy(server.name, stream)


def _transfer(field: pa.Field) -> tuple[str, pa.DataType]:
    """How the server is to send a column, and the type that it takes here."""
    metadata = field.metadata or {}
    kind = metadata.get(b"POSTGRESQL:type", b"").decode()
    if kind == "money":
        return "decimal", pa.decimal128(*_MONEY)
    if kind == "numeric":
        digits, scale = divmod(int(metadata.get(b"POSTGRESQL:typmod", -1)) - 4, 2**16)
        exact = 0 < digits <= _MAX_DIGITS and scale <= digits
        return ("decimal", pa.decimal128(digits, scale)) if exact else ("float", pa.float64())
    if kind == "bpchar" or (isinstance(field.type, pa.BaseExtensionType)):
        return "text", pa.string()
    return "plain", field.type
