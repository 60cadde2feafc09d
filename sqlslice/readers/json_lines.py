"""Reads JSON Lines, and JSON files that hold one array of objects, bare or inside an object."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlslice.errors import DataError, LimitError, counted
from sqlslice.execution.session import StatementError
from sqlslice.readers.conform import NUMBERS, family, plain_type
from sqlslice.readers.header import HEAD_ROWS
from sqlslice.readers.plain_text import TextFile
from sqlslice.readers.source import MAX_ROW_BYTES, File, RawRows, ReadRequest, check_names, exact_path, shown

_MAX_DOCUMENT_BYTES = 256 * 2**20  # parsing one takes about eight times its size in memory
_START = re.compile(r"\s*({|\[\s*([{\]]|$))")


def read_file(request: ReadRequest, file: File) -> RawRows:
    text = TextFile(request, file)
    with text.open() as stream:
        titles, lines = [], iter(lambda: stream.readline(MAX_ROW_BYTES), "")
        while not _START.match(first := next(lines, "")):
            titles.append(first.strip())
            if not first or len(titles) > HEAD_ROWS:
                raise DataError(f"{file} is not JSON Lines: line 1 is {shown(titles[0])}; expected objects.")
        is_array = first.lstrip().startswith("[")
        is_lines = re.search(r"}\s*\n", first[-100:]) and any(map(str.strip, lines))
    if any(titles):
        request.notes.append(f"Skipped {counted(len(titles), 'line')} of {file}: {shown(' '.join(titles))}.")
    path = text.copy(request, len(titles))
    if not (is_array or is_lines):
        _unwrap(request, file, path)
    scan = {"path": exact_path(path), "is_array": is_array, "max_bytes": MAX_ROW_BYTES}
    try:
        check_names([key for (key,) in request.prober.rows("readers/json_keys", **scan)], file.name)
    except StatementError as error:
        if "maximum_object_size" in error.reason:
            raise text.too_long("An object") from error
        fault = error.reason.rpartition('", ')[2].strip(". ")
        for number, line in [] if is_array else request.prober.rows("readers/bad_json_line", **scan):
            fault = f"line {len(titles) + number} is {shown(line)}"
        raise DataError(f"{file} is not valid JSON Lines: {fault}. Expected an object per line.") from error
    # Strings, and values of mixed types, are typed like the cells of a CSV file.
    types = {
        key: plain_type(kind, JSON="VARCHAR") if family(kind) in NUMBERS or kind[-1] in ")]" else "VARCHAR"
        for key, kind in request.prober.types("readers/json", **scan, types=None).items()
    }
    untyped = [key for key, kind in types.items() if kind == "VARCHAR"]
    relation = request.session.subquery("readers/json", **scan, types=types)
    return RawRows(file.name, relation, types, untyped, costly=True, on_disk=True, locate=text.locate)


def _unwrap(request: ReadRequest, file: File, copy: Path) -> None:
    """If the copy is a single object, write in its place the rows of its array, or itself as one row."""
    if copy.stat().st_size > _MAX_DOCUMENT_BYTES:
        raise LimitError(f"{file} is one JSON object of more than 256 MB. Save its rows as JSON Lines.")
    try:
        document = json.loads(copy.read_bytes())
    except (ValueError, RecursionError):  # DuckDB will say where
        return
    arrays = {"": [document]} | dict(_arrays(document))
    wanted = {name.split(".")[0] for name in request.spellings}
    scores = {key: (len(wanted & set(map(str.casefold, rows[0]))), bool(key)) for key, rows in arrays.items()}
    best, *ties = (key for key, score in scores.items() if score == max(scores.values()))
    if ties:
        raise DataError(f"{file} has the arrays {best!r} and {ties[0]!r}; expected one. Save that one alone.")
    if best:
        request.notes.append(f"Read the array {best!r} of {file}.")
    with copy.open("w") as target:
        target.writelines(json.dumps(row) + "\n" for row in arrays[best])


def _arrays(document: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _arrays(value, f"{prefix}{key}.")
        elif isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            yield prefix + key, value
