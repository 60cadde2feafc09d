"""Turns a text file's bytes into text."""

import codecs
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
_CONTINUATIONS = bytes(range(0x80, 0xC0))  # in UTF-8


def exact_path(path: Path) -> str:
    """The path for DuckDB, which takes every path for a glob."""
    return glob.escape(str(path.absolute()))


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str

    @classmethod
    def at(cls, request: Request, path: Path) -> "TextFile":
        return cls(path, request.options.encoding or _encoding(path, request.fallback.encoding or "cp1252"))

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


def _encoding(path: Path, legacy: str) -> str:
    """Judged on the first block that is not ASCII, as the only accent may stand in the last row."""
    with _bytes(path) as stream:
        block = stream.read(_BLOCK)
        wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in block[:2]
        while block and block.isascii() and not wide:
            block = stream.read(_BLOCK)
        if len(block) == _BLOCK and not wide:  # it may end inside a character
            following = stream.read(3)
            block += following.removesuffix(following.lstrip(_CONTINUATIONS))
    if not block:
        return "utf_8"
    import charset_normalizer

    candidates = ["utf_16", "utf_16_le", "utf_16_be"] if wide else ["utf_8", legacy]
    matches = charset_normalizer.from_bytes(block, cp_isolation=candidates, threshold=10)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return "utf_8" if not fitting or "utf_8" in fitting else fitting[0]
