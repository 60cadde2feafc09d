"""What every reader is asked, and what it hands back."""

import glob
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from sqlslice import progress
from sqlslice.errors import DataError, LimitError
from sqlslice.execution.session import Session, StatementError, unique_name
from sqlslice.readers.options import ReadOptions

MAX_COLUMNS = 10_000
MAX_ROW_BYTES = 8 * 2**20
_SHORT_STREAM_BYTES = 32 << 20
BATCH_ROWS = 122_880  # one of DuckDB's row groups
COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")


@dataclass
class Source:
    """Rows as their format gives them. Columns in `untyped` hold text whose type is still to be found."""

    name: str
    relation: str
    types: dict[str, str]
    untyped: Sequence[str] = ()
    dates_only: Sequence[str] = ()  # untyped columns that the format declares to be no numbers
    costly: bool = False
    part_rows: Callable[[], float] = lambda: 0  # see Extract
    on_disk: bool = False  # any connection can read the relation
    padded: bool = False  # may hold empty rows, footers, repeated headers and spaces around text
    is_list: bool = False  # its only column is one that the user named, so a blank is no missing value
    semicolons: bool = False  # a hint that the decimal mark may be a comma
    parsed_as: Callable[[Mapping[str, str]], str] | None = None  # the relation, with these types for its text
    is_clean: Callable[[Mapping[str, str], str], bool] | None = None  # see clean_lines.is_clean
    locate: Callable[[str], str | None] = lambda value: None  # the line on which a value first stands


@dataclass
class Request:
    """One call of `open_data`. Whatever is entered on `stack` lasts as long as the extract."""

    session: Session
    stack: ExitStack
    options: ReadOptions
    fallback: ReadOptions
    named: Sequence[str]
    types: Mapping[str, str]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The column names that the caller expects, by their folded form."""
        return {name.casefold(): name for name in (*self.named, *self.types)}

    @cached_property
    def prober(self) -> Session:
        """A connection on which a statement may fail without aborting the caller's transaction."""
        sibling = self.session.sibling()
        self.stack.callback(sibling.connection.close)
        return sibling

    def spelling(self, column: str) -> str:
        return self.spellings.get(column.casefold(), column)

    def target(self, column: str) -> str | None:
        """The type that the column has to take, if any."""
        return self.types.get(self.spelling(column))

    def settled(self, decimal: str | None = None, date_order: str | None = None) -> ReadOptions:
        """The `fallback` for later files, given the conventions that this data was found to follow."""
        return ReadOptions(
            sheet=self.options.sheet or self.fallback.sheet,
            separator=self.options.separator or self.fallback.separator,
            encoding=self.options.encoding or self.fallback.encoding,
            decimal=self.options.decimal or decimal or self.fallback.decimal,
            date_order=self.options.date_order or date_order or self.fallback.date_order,
        )

    def scratch_file(self) -> Path:
        return Path(self.stack.enter_context(TemporaryDirectory(prefix="sqlslice-")), "rows")

    def subquery(self, step: str, /, **values: object) -> str:
        """A statement as it stands in a FROM clause."""
        return f"(\n{self.session.render(step, **values)}\n)"

    def describe(self, name: str, relation: str, costly: bool = False) -> Source:
        return Source(
            name, relation, self.session.types("execution/select", relation=relation), costly=costly
        )

    def view(self, name: str, table: pa.Table) -> Source:
        """Read an Arrow table in place."""
        check_names(table.schema.names, name)
        relation = unique_name("frame")
        self.stack.enter_context(self.session.registered(relation, table))
        return self.describe(name, relation)

    def copy(self, name: str, stream: pa.RecordBatchReader) -> Source:
        """Keep a stream, which can be read only once: in memory if it is short, else in a temporary table."""
        progress.report(f"Reading {name}")
        head, size = [], 0
        for batch in stream:
            head.append(batch)
            if (size := size + batch.get_total_buffer_size()) > _SHORT_STREAM_BYTES:
                break
        first, rest = self.view(name, pa.Table.from_batches(head, stream.schema)), unique_name("stream")
        if size <= _SHORT_STREAM_BYTES:
            return first
        with self.session.registered(rest, stream):
            whole = self.session.temporary("execution/union", relations=[first.relation, rest])
            return self.describe(name, self.stack.enter_context(whole))


def exact_path(path: Path) -> str:
    """The path for DuckDB, which takes every path for a glob."""
    return glob.escape(str(path.absolute()))


def check_names(names: Iterable[str], where: str) -> None:
    """Refuse columns that are too many, absent, or alike but for letter case."""
    names = list(names)
    if not names:
        raise DataError(f"There are no columns in {where}; expected a table.")
    if len(names) > MAX_COLUMNS:
        raise LimitError(
            f"There are {len(names):,} columns in {where}; the limit is {MAX_COLUMNS:,}. Select fewer."
        )
    seen: dict[str, int] = {}
    for position, name in enumerate(names):
        if (first := seen.setdefault(name.casefold(), position)) != position:
            raise DataError(
                f"Duplicate column names in {where}: {names[first]!r} (column {first + 1}) and {name!r} "
                f"(column {position + 1}). Names must differ by more than letter case; rename one."
            )


@contextmanager
def reading(name: str, advice: str) -> Iterator[None]:
    """Blame the data for what fails in the block."""
    try:
        yield
    except (StatementError, pa.ArrowException, OSError) as error:
        reason = error.reason if isinstance(error, StatementError) else str(error)
        summary = " ".join(reason.strip().splitlines()[:2])[:400].rstrip(".")
        raise DataError(f"Cannot read {name}: {summary}. {advice}") from error


def shown(value: object) -> str:
    """A value, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "…")
