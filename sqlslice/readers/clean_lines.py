"""Proves a large CSV file clean with one regular expression, in a fraction of the time that parsing takes."""

import itertools
import re
from array import array
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from sqlslice.readers.source import MAX_ROW_BYTES

_BLOCK = MAX_ROW_BYTES // 4
_DAY = (
    r"(?:[12]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    r"|(?:2000|(?:19|20)(?:0[48]|[2468][048]|[13579][26]))-02-29)"
)
_VALUES = {
    "BIGINT": r"0|-?[1-9]\d{0,17}",
    "DOUBLE": r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d\d?)?",
    "BOOLEAN": "true|false|True|False|TRUE|FALSE",
    "DATE": _DAY,
    "TIMESTAMP": _DAY + r"[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,9})?",
}
_MAYBE_TOTAL = re.compile(rb'"?(?:total|grand|sum)', re.IGNORECASE)


def is_clean(path: Path, separator: str, threads: int, types: Mapping[str, str], filled: str) -> bool:
    """Whether each line below the first has plain values of these types, and text that needs no trimming.

    The column `filled` must not be text nor ever empty, which rules out empty rows, footers and headers.
    """
    with path.open("rb") as file, ThreadPoolExecutor(threads) as pool:
        line_end = "\r\n" if file.readline().endswith(b"\r\n") else "\n"
        cells = [_cell(kind, separator) + ("" if name == filled else "?") for name, kind in types.items()]
        pattern = rf"\A(?:{_escaped(separator).join(cells)}{line_end})*\z"
        blocks, last = _blocks(file, line_end.encode()), b""
        while batch := list(itertools.islice(blocks, 2 * threads)):
            if not all(pool.map(_matches, batch, itertools.repeat(pattern))):
                return False
            last = batch[-1]
    return bool(last) and not _MAYBE_TOTAL.match(last, last.rfind(b"\n", 0, -1) + 1)


def _escaped(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"


def _cell(kind: str, separator: str) -> str:
    if kind in _VALUES:
        return f'(?:{_VALUES[kind]}|"(?:{_VALUES[kind]})")'
    bare = rf'[^"\r\n{_escaped(separator)}]'
    bare_edge = rf'[^"\x00-\x20\x{{a0}}{_escaped(separator)}]'
    quoted, quoted_edge = r'(?:[^"\r\n]|"")', r'(?:[^"\x00-\x20\x{a0}]|"")'
    return f'(?:{bare_edge}(?:{bare}*{bare_edge})?|"(?:{quoted_edge}(?:{quoted}*{quoted_edge})?)?")'


def _blocks(file: BinaryIO, line_end: bytes) -> Iterator[bytes]:
    """Whole lines. Part of a very long one makes a block that does not match."""
    while block := file.read(_BLOCK):
        block += (rest := file.readline(_BLOCK))
        yield block if block.endswith(b"\n") or len(rest) == _BLOCK else block + line_end


def _matches(block: bytes, pattern: str) -> bool:
    import pyarrow.compute as pc

    offsets = pa.py_buffer(array("i", [0, len(block)]))
    text = pa.Array.from_buffers(pa.string(), 1, [None, offsets, pa.py_buffer(block)])
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:  # not UTF-8
        return False
    return pc.match_substring_regex(text, pattern)[0].as_py()
