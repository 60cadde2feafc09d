"""Reads a table or a query from PostgreSQL through ADBC."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from sqlslice.errors import DataError, OptionError, option, require
from sqlslice.execution.session import log
from sqlslice.execution.templates import identifier, render
from sqlslice.readers.addresses import POSTGRES_SCHEME, call_server, without_password
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.source import RawRows, ReadRequest, check_names, reading

_MAX_DIGITS = 38


def read_postgres(request: ReadRequest, address: str) -> RawRows:
    """Copy the rows, in a read-only transaction that sees one snapshot."""
    name, driver = without_password(address), require("adbc_driver_postgresql.dbapi", "postgres")
    call = partial(call_server, address, "Check the address and the table or query.")
    connection = call(driver.connect, POSTGRES_SCHEME.sub("postgresql://", address, count=1))
    try:
        with connection.cursor() as cursor, reading(name, "Check the table or query."):

            def run(step: str, **values: object) -> Any:
                log.debug("%s", sql := render(step, **values))
                call(cursor.execute, sql)
                return call(cursor.fetch_record_batch)

            call(list, run("readers/postgres_read_only"))
            relation = _relation(request.options, name, run)
            fields = run("readers/postgres_select", relation=relation, columns=None).read_all().schema
            check_names(fields.names, name)
            columns = {field.name: _transfer(field) for field in fields}
            schema = pa.schema([(column, kind) for column, (_, kind) in columns.items()])
            rows = run("readers/postgres_select", relation=relation, columns=columns)
            batches = (batch.cast(schema) for batch in iter(lambda: call(next, rows, None), None))
            return request.copy(name, pa.RecordBatchReader.from_batches(schema, batches))
    finally:
        with suppress(driver.Error):
            connection.close()


def _relation(options: ReadOptions, name: str, run: Callable[..., Any]) -> str:
    if options.query:
        return f"(\n{options.query.strip().rstrip(';')}\n)"
    if not options.table:
        raise OptionError(f"{name} is a PostgreSQL database; give {option('table')} or {option('query')}.")
    dotted = ".".join(map(identifier, options.table_parts))
    found = run("readers/postgres_table", spellings=[identifier(options.table), dotted, dotted.lower()])
    if (table := found.read_all()[0][0].as_py()) is None:
        raise DataError(f"There is no table {options.table!r} in {name}. Check its name and schema.")
    return table


def _transfer(field: pa.Field) -> tuple[str, pa.DataType]:
    """How the server is to send a column, and the type that it takes here."""
    metadata = field.metadata or {}
    kind = metadata.get(b"POSTGRESQL:type", b"").decode()
    if kind == "money":
        return "decimal", pa.decimal128(23, 4)
    if kind == "numeric":
        digits, scale = divmod(int(metadata.get(b"POSTGRESQL:typmod", -1)) - 4, 2**16)
        exact = 0 < digits <= _MAX_DIGITS and scale <= digits
        return ("decimal", pa.decimal128(digits, scale)) if exact else ("float", pa.float64())
    if kind == "bpchar" or isinstance(field.type, pa.BaseExtensionType):
        return "text", pa.string()
    return kind, field.type
