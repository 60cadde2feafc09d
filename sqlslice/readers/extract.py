"""Opens any kind of data as a relation that SQL can read."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from sqlslice.errors import OptionError
from sqlslice.execution.session import Session, StatementError
from sqlslice.readers import databases, files, frames, postgres
from sqlslice.readers.conform import NUMBERS, conform, family
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.source import Request, Source, reading


@dataclass(frozen=True)
class Extract:
    """Typed rows. `relation` stands in a FROM clause, and gives the same rows however often it is read."""

    relation: str
    types: dict[str, str]
    notes: list[str] = field(default_factory=list)
    costly: bool = False  # each read parses or computes the rows again, so copy them before many reads
    settled: ReadOptions = field(default_factory=ReadOptions)  # the `fallback` for later files
    part_rows: Callable[[], float] = lambda: 0  # the mean size of its row groups or chunks, if several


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
        yield Extract(source.relation, source.types, request.notes, source.costly, settled, source.part_rows)


def _read(request: Request, data: object) -> tuple[Source, ReadOptions]:
    if data is None:
        return _typed(request, databases.read_own(request))
    if not isinstance(data, str | os.PathLike):
        _refuse_selection(request, f"a {type(data).__name__}")
        return _typed(request, frames.read_frame(request, data))
    location = os.fsdecode(data)
    if postgres.is_postgres(location):
        return _typed(request, postgres.read_postgres(request, location))
    found = files.find_files(location, database=request.options.selects)
    if found.format == "duckdb":
        return _typed(request, databases.read_file(request, found.paths[0]))
    _refuse_selection(request, location)
    with reading(location, f"Check that it is a complete {found.format} file."):
        try:
            return _typed(request, files.read_files(request, found))
        except StatementError:
            if found.format != "CSV":
                raise
        # Clean files are read in place. One that DuckDB stumbled over is now checked line by line.
        request.notes.clear()
        return _typed(request, files.read_files(request, found, careful=True))


def _typed(request: Request, source: Source) -> tuple[Source, ReadOptions]:
    columns = [name for name in source.types if _needs_type(request, source, name)]
    if not columns and not source.padded:
        return source, request.settled()
    from sqlslice.readers.inference import infer_types  # typed formats do without it

    source.is_list = len(source.types) == 1 and request.spelling(*source.types) in request.named
    return infer_types(request, source, columns)


def _needs_type(request: Request, source: Source, name: str) -> bool:
    if target := request.target(name):
        return source.types[name] == "VARCHAR" and family(target) in (*NUMBERS, "date")
    return name in source.untyped


def _refuse_selection(request: Request, what: str) -> None:
    if request.options.selects:
        raise OptionError(
            f"table and query select from a DuckDB file or a PostgreSQL URL, but the data is {what}. "
            "Leave them out."
        )
