"""What every reader is asked, and what it hands back."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from errno import EDQUOT, EFBIG, ENOSPC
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
DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db")


@dataclass(frozen=True)
class File:
    name: str  # for messages
    key: str  # its path below the folder that was given
    path: Path  # on this machine
    format: str | None
    codec: str | None = None

    def __str__(self) -> str:
        return self.name

    def open(self) -> pa.NativeFile:
        return pa.input_stream(str(self.path), compression=self.codec)


@dataclass
class RawRows:
    """Rows as their format gives them. Columns in `untyped` hold text whose type is still to be found."""

    name: str
    relation: str
    types: dict[str, str]
    untyped: Sequence[str] = ()
    costly: bool = False
    part_rows: Callable[[], float] = lambda: 0  # see Extract
    arrays: dict[tuple[str, str], pa.ChunkedArray] = field(default_factory=dict)  # see Extract
    on_disk: bool = False  # any connection can read the relation
    padded: bool = False  # may hold empty rows, footers, repeated headers and spaces around text
    is_list: bool = False  # its only column is one that the user named, so a blank is no missing value
    semicolons: bool = False  # a hint that the decimal mark may be a comma
    parsed_as: Callable[[Mapping[str, str]], str] | None = None  # the relation, with these types for its text
    locate: Callable[[str], str | None] = lambda value: None  # the line on which a value first stands


@dataclass
class ReadRequest:
    """One call of `open_data`. Whatever is entered on `stack` lasts as long as the extract."""

    session: Session
    stack: ExitStack
    options: ReadOptions
    fallback: ReadOptions  # what earlier files settled, and then this data too
    named: Sequence[str]
    types: Mapping[str, str]
    notes: list[str] = field(default_factory=list)
    check_lines: bool = False  # read CSV files line by line, as they are known not to be clean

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

    def is_unwanted_index(self, column: str) -> bool:
        """Whether this is how pandas saves an index without a name, and nobody asked for it."""
        return bool(re.fullmatch(r"__index_level_\d+__", column)) and column not in self.spellings

    def distinct_names(self, names: Sequence[str], where: str) -> list[str]:
        """The names, with its position added to each that is repeated. One that is needed is refused."""
        repeated = {name for name, count in Counter(map(str.casefold, names)).items() if count > 1}
        if repeated and self.named and repeated.isdisjoint(self.spellings):
            new = {n: f"{name}_{n + 1}" for n, name in enumerate(names) if name.casefold() in repeated}
            self.notes.append(f"Repeated column names in {where} became {shown(', '.join(new.values()))}.")
            names = [new.get(n, name) for n, name in enumerate(names)]
        check_names(names, where)
        return list(names)

    def scratch_folder(self) -> Path:
        return Path(self.stack.enter_context(TemporaryDirectory(prefix="sqlslice-")))

    def describe(self, name: str, relation: str) -> RawRows:
        return RawRows(name, relation, self.session.types("execution/select", relation=relation))

    def view(self, name: str, table: pa.Table) -> RawRows:
        """Read an Arrow table in place."""
        names, relation = self.distinct_names(table.schema.names, name), unique_name("frame")
        self.stack.enter_context(self.session.registered(relation, table.rename_columns(names)))
        return self.describe(name, relation)

    def copy(self, name: str, stream: pa.RecordBatchReader) -> RawRows:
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


def check_names(names: Sequence[str], where: str) -> None:
    """Refuse columns that are too many, absent, or alike but for letter case."""
    if not names:
        raise DataError(f"There are no columns in {where}; expected a table.")
    if len(names) > MAX_COLUMNS:
        raise LimitError(f"There are {len(names):,} columns in {where}; select at most {MAX_COLUMNS:,}.")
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
        if getattr(error, "errno", None) in (ENOSPC, EDQUOT, EFBIG):
            raise LimitError(f"No room to unpack {name}. Free some, or set TMPDIR elsewhere.") from error
        reason = error.reason if isinstance(error, StatementError) else str(error)
        summary = " ".join(reason.strip().splitlines()[:2])[:400].rstrip(".")
        raise DataError(f"Cannot read {name}: {summary}. {advice}") from error


def shown(value: object) -> str:
    """A value, short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:60] + "…")
