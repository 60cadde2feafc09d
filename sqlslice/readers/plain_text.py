"""Turns a text file's bytes into text."""

import codecs
import io
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from sqlslice.errors import DataError, LimitError, option
from sqlslice.readers.source import MAX_ROW_BYTES, File, ReadRequest

_BLOCK = 2**18
_RARE = ("cp1257", "cp1258", "cp874", "tis-620")  # chardet often takes Windows-1252 for these


class TextFile:
    def __init__(self, request: ReadRequest, file: File) -> None:
        encoding = codecs.lookup(request.options.encoding or _detect_encoding(file)).name
        if not (request.options.encoding or encoding.startswith("utf")):
            # A few rows say little about their code page, so all files keep to that of the first.
            encoding = request.fallback.encoding or encoding
            request.fallback = replace(request.fallback, encoding=encoding)
            name = re.sub(r"^cp(125\d)$", r"Windows-\1", encoding)
            request.notes.append(f"Read {file} as {name} text. If that is wrong, give {option('encoding')}.")
        self.file, self.encoding = file, "utf-8" if encoding == "utf-8-sig" else encoding

    @contextmanager
    def open(self, skip_lines: int = 0) -> Iterator[io.TextIOWrapper]:
        """The text, with line feeds for all line ends."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        try:
            with self.file.open() as stream, io.TextIOWrapper(stream, encoding) as text:
                for _ in range(skip_lines):
                    text.readline()
                yield text
        except UnicodeError as error:
            raise DataError(
                f"{self.file} is not {self.encoding} text throughout ({error}). "
                f"Give its encoding, such as {option('encoding', 'cp1252')}, or save it as UTF-8."
            ) from error

    def copy(self, request: ReadRequest, skip_lines: int = 0) -> Path:
        """A temporary copy in plain UTF-8."""
        copy = request.scratch_folder() / "rows"
        with self.open(skip_lines) as text, copy.open("w", encoding="utf-8", newline="\n") as target:
            shutil.copyfileobj(text, target, _BLOCK)
        return copy

    def locate(self, value: str, skip_lines: int = 0) -> str | None:
        """The first line that holds the value as a whole cell, for a message."""
        cell, line = re.compile(rf"""(?<![^\s,;|":]){re.escape(value)}(?![^\s,;|"}}])"""), skip_lines + 1
        with self.open(skip_lines) as text:
            while block := text.read(_BLOCK) + text.readline():
                if value in block and (found := cell.search(block)):
                    return f"line {line + block.count(chr(10), 0, found.start())}"
                line += block.count("\n")
        return None

    def too_long(self, row: str) -> LimitError:
        return LimitError(
            f"{row} of {self.file} passes the limit of {MAX_ROW_BYTES // 2**20} MB for a row or a cell. "
            "Look for an unclosed quote, leave out the long values, or use Parquet."
        )


def _detect_encoding(file: File) -> str:
    """Ask chardet about the first block that is not ASCII, as the only accent may stand in the last row."""
    with file.open() as stream:
        while block := stream.read(_BLOCK):
            if not block.isascii() or b"\0" in block[:2]:
                import chardet

                sample = block + stream.read(4) + b"\n\n"  # so that its last character does not look cut off
                among: dict = {"encoding_era": chardet.EncodingEra.MODERN_WEB, "exclude_encodings": _RARE}
                found = chardet.detect(sample, max_bytes=_BLOCK + 4, prefer_superset=True, **among)
                return found["encoding"] or "utf-8"
    return "utf-8"
