"""Opens any kind of data as a relation that SQL can read."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa

from sqlslice.errors import OptionError, option_name
from sqlslice.execution.session import Session, StatementError
from sqlslice.readers import databases, delta, files, frames, postgres
from sqlslice.readers.addresses import is_postgres
from sqlslice.readers.conform import NUMBERS, conform, family
from sqlslice.readers.listing import list_files
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.source import RawRows, ReadRequest, reading

_CONVENTIONS = ("sheet", "separator", "encoding", "decimal", "date_order")


@dataclass(frozen=True)
class Extract:
    """Typed rows. `relation` stands in a FROM clause, and gives the same rows however often it is read."""

    relation: str
    types: dict[str, str]
    notes: list[str] = field(default_factory=list)
    costly: bool = False  # each read parses or computes the rows again, so copy them before many reads
    settled: ReadOptions = field(default_factory=ReadOptions)  # the `fallback` for later files
    part_rows: Callable[[], float] = lambda: 0  # the mean size of its row groups or chunks, if several
    # The columns of a frame that DuckDB would hand back as they are, by their name and SQL type in it.
    arrays: Mapping[tuple[str, str], pa.ChunkedArray] = field(default_factory=dict)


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
        request = ReadRequest(session, stack, options, fallback, named, types or {})
        source = conform(request, _read(request, data))
        given = {name: value for name, value in vars(options).items() if value and name in _CONVENTIONS}
        settled = replace(request.fallback, **given)
        yield Extract(
            source.relation,
            source.types,
            request.notes,
            source.costly,
            settled,
            source.part_rows,
            source.arrays,
        )


def _read(request: ReadRequest, data: object) -> RawRows:
    if data is None:
        return _typed(request, databases.read_own(request))
    if not isinstance(data, str | os.PathLike):
        _refuse_selection(request, f"a {type(data).__name__}")
        return _typed(request, frames.read_frame(request, data))
    address = os.fsdecode(data)
    if is_postgres(address) and not os.path.exists(address):  # noqa: PTH110
        return _typed(request, postgres.read_postgres(request, address))
    listing = list_files(address)
    found = [] if listing.is_delta else files.find_files(request, listing)
    if found and found[0].format == "DuckDB":
        return _typed(request, databases.read_file(request, found[0]))
    _refuse_selection(request, listing.name)
    if listing.is_delta:
        return _typed(request, delta.read_delta(request, listing))
    with reading(listing.name, f"Check that it is a complete {found[0].format} file."):
        notes = list(request.notes)
        # Clean CSV files are read in place. One that DuckDB stumbles over is then checked line by line.
        with suppress(StatementError) if found[0].format == "CSV" else nullcontext():
            return _typed(request, files.read_files(request, listing.name, found))
        request.notes, request.check_lines = notes, True
        return _typed(request, files.read_files(request, listing.name, found))


def _typed(request: ReadRequest, source: RawRows) -> RawRows:
    columns = [name for name in source.types if _needs_type(request, source, name)]
    if not columns and not source.padded:
        return source
    from sqlslice.readers.inference import infer_types  # typed formats do without it

    source.is_list = len(source.types) == 1 and request.spelling(*source.types) in request.named
    return infer_types(request, source, columns)


def _needs_type(request: ReadRequest, source: RawRows, name: str) -> bool:
    if target := request.target(name):
        return source.types[name] == "VARCHAR" and family(target) in (*NUMBERS, "date")
    return name in source.untyped


def _refuse_selection(request: ReadRequest, what: str) -> None:
    if request.options.selection:
        both = f"{option_name('table')} and {option_name('query')}"
        raise OptionError(f"{both} select from DuckDB or PostgreSQL, but the data is {what}. Leave them out.")
