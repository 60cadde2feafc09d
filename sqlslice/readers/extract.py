"""Opens any kind of data as a relation that SQL can read."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from sqlslice.errors import OptionError
from sqlslice.readers import databases, files, frames, postgres
from sqlslice.readers.conform import conform
from sqlslice.readers.delimited import read_delimited
from sqlslice.readers.inference import infer_types
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.source import Request, Source, reading
from sqlslice.store.session import Session, StatementError


@dataclass(frozen=True)
class Extract:
    """Typed rows. `relation` stands in a FROM clause, and gives the same rows however often it is read."""

    relation: str
    types: dict[str, str]
    notes: list[str] = field(default_factory=list)
    costly: bool = False  # each read parses or computes the rows again, so copy them before many reads
    settled: ReadOptions = field(default_factory=ReadOptions)  # the `fallback` for later files


@contextmanager
def open_data(
    session: Session,
    data: object,
    options: ReadOptions | None = None,
    *,
    named: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    fallback: ReadOptions | None = None,
) -> Iterator[Extract]:
    """Open `data` in the session for the block; with `data=None`, the session's own table or query.

    `named` are columns that the user named; they help to find a header row, and lend it their spelling.
    With `types`, columns that match its names, in any letter case or order, take its spelling and its SQL
    types without loss. Other columns stay as they are, and the caller checks for missing ones.
    `fallback` is the `settled` of an earlier extract: it decides what this data leaves ambiguous.
    """
    with ExitStack() as stack:
        options, fallback = options or ReadOptions(), fallback or ReadOptions()
        request = Request(session, stack, options, fallback, named, types or {})
        source, settled = _read(request, data)
        source = conform(request, source)
        yield Extract(source.relation, source.types, request.notes, source.costly, settled)


def _read(request: Request, data: object) -> tuple[Source, ReadOptions]:
    if data is None:
        return infer_types(request, databases.read_own(request))
    if not isinstance(data, str | os.PathLike):
        _refuse_selection(request, f"a {type(data).__name__}")
        return infer_types(request, frames.read_frame(request, data))
    location = os.fsdecode(data)
    if postgres.is_postgres(location):
        return infer_types(request, postgres.read_postgres(request, location))
    found = files.find_files(location, database=bool(request.options.table or request.options.query))
    if found.format == "duckdb":
        return infer_types(request, databases.read_file(request, found.paths[0]))
    _refuse_selection(request, location)
    with reading(location, f"Check that it is a complete {found.format} file."):
        try:
            return infer_types(request, files.read_files(request, found))
        except StatementError:
            if found.format != "CSV":
                raise
        # Clean files are read in place. One that DuckDB stumbled over is now checked line by line.
        request.notes.clear()
        careful = [read_delimited(request, path, careful=True) for path in found.paths]
        return infer_types(request, files.combine(request, found, careful))


def _refuse_selection(request: Request, what: str) -> None:
    if request.options.table or request.options.query:
        raise OptionError(
            f"table and query select from a DuckDB file or a PostgreSQL URL, but the data is {what}. "
            "Leave them out."
        )
