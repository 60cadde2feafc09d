"""Turns a text file's bytes into text."""

import codecs
import io
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from sqlslice.errors import DataError, LimitError
from sqlslice.readers.source import COMPRESSIONS, Request

_BLOCK = 2**18
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def at(cls, request: Request, path: Path) -> "TextFile":
        named = request.options.encoding or _unicode_encoding(path) or request.fallback.encoding or "cp1252"
        encoding = codecs.lookup(named).name
        return cls(path, "utf-8" if encoding == "utf-8-sig" else encoding)

    @property
    def native(self) -> bool:
        """Whether DuckDB can read the bytes as they are. It does not notice a truncated archive."""
        return self.encoding == "utf-8" and self.path.suffix.lower() not in COMPRESSIONS

    @contextmanager
    def open(self) -> Iterator[io.TextIOWrapper]:
        """The text, with line feeds for all line ends."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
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


def _unicode_encoding(path: Path) -> str | None:
    """None for a file in a code page."""
    if not (sample := _sample(path)):
        return "utf-8"
    import chardet

    found = chardet.detect(sample, max_bytes=_BLOCK + 4, include_encodings=_UNICODE, no_match_encoding=None)
    return found["encoding"]


def _sample(path: Path) -> bytes:
    """The first block that is not plain ASCII, as the only accent may stand in the last row."""
    with _bytes(path) as stream:
        while block := stream.read(_BLOCK):
            if not block.isascii() or b"\0" in block[:2]:
                return block + stream.read(4) + b"\n\n"  # so that its last character does not look cut off
    return b""
