"""Turns a text file's bytes into text."""

import glob
import io
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from sqlslice.errors import DataError, LimitError
from sqlslice.readers.source import Request

COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
_BLOCK = 2**18


def exact_path(path: Path) -> str:
    """The path for DuckDB, which takes every path for a glob."""
    return glob.escape(str(path.absolute()))


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def at(cls, path: Path, encoding: str | None) -> "TextFile":
        return cls(path, encoding or _encoding(path))

    @property
    def native(self) -> bool:
        """Whether DuckDB can read the bytes as they are. It does not notice a truncated archive."""
        return self.encoding in ("utf_8", "utf-8") and self.path.suffix.lower() not in COMPRESSIONS

    @contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        """The text, with line feeds for all line ends."""
        encoding = "utf-8-sig" if self.encoding in ("utf_8", "utf-8") else self.encoding
        try:
            with _bytes(self.path) as stream, io.TextIOWrapper(stream, encoding) as text:
                yield text
        except UnicodeError as error:
            raise DataError(
                f"{self.path} is not {self.encoding} text throughout ({error}). "
                "Give its encoding, such as encoding='cp1252', or save it as UTF-8."
            ) from error

    def copy(self, request: Request, skip_lines: int = 0) -> Path:
        """A temporary copy in plain UTF-8."""
        copy = request.scratch_file()
        with self.open() as text, copy.open("w", encoding="utf-8", newline="\n") as target:
            for _ in range(skip_lines):
                text.readline()
            try:
                shutil.copyfileobj(text, target, _BLOCK)
            except OSError as error:
                if error.errno is None:  # not the disk's fault, but the archive's
                    raise
                raise LimitError(
                    f"Cannot unpack {self.path} into {copy.parent.parent}: {error.strerror}. "
                    "Free some space, or set TMPDIR to a larger disk."
                ) from error
        return copy

    def locate(self, value: str, skip_lines: int = 0) -> str | None:
        """The first line that holds the value as a whole cell, for a message."""
        cell = re.compile(rf"""(?<![^\s,;|":]){re.escape(value)}(?![^\s,;|"}}])""")
        with self.open() as text:
            for _ in range(skip_lines):
                text.readline()
            line = skip_lines + 1
            while block := text.read(_BLOCK) + text.readline():
                if value in block and (found := cell.search(block)):
                    return f"line {line + block.count(chr(10), 0, found.start())}"
                line += block.count("\n")
        return None


def _bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(str(path), compression=COMPRESSIONS.get(path.suffix.lower()))


def _encoding(path: Path) -> str:
    with _bytes(path) as stream:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        telling = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
    if telling is None:
        return "utf_8"
    import charset_normalizer

    # A block can begin and end inside a character.
    whole = telling.strip(bytes(range(0x80, 0xF5))) if len(telling) == _BLOCK else telling
    candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be"] if b"\0" in telling else ["utf_8", "cp1252"]
    matches = charset_normalizer.from_bytes(whole, cp_isolation=candidates, threshold=10)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return "utf_8" if not fitting or ("utf_8" in fitting and b"\0" not in telling) else fitting[0]
