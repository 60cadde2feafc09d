"""Reads JSON Lines, and JSON files that hold one array of objects."""

import re
from pathlib import Path

from sqlslice.errors import DataError, LimitError
from sqlslice.execution.session import StatementError
from sqlslice.readers.conform import NUMBERS, family
from sqlslice.readers.plain_text import TextFile
from sqlslice.readers.source import MAX_ROW_BYTES, Request, Source, check_names, exact_path, shown


def read_json(request: Request, path: Path) -> Source:
    file = TextFile.at(request, path)
    with file.open() as text:
        start = text.read(4096).lstrip()[:1]
    if start not in ("{", "["):
        raise DataError(f"{path} is empty or not JSON Lines; expected one JSON object on each line.")
    layout = "array" if start == "[" else "newline_delimited"
    scan = {"path": exact_path(file.copy(request)), "layout": layout, "max_bytes": MAX_ROW_BYTES}
    try:
        keys = request.prober.rows("readers/json_keys", **scan)
    except StatementError as error:
        if "maximum_object_size" in error.reason:
            raise LimitError(
                f"An object in {path} passes the limit of {MAX_ROW_BYTES // 2**20} MB for a row or a cell. "
                "Leave out the long values, or use Parquet."
            ) from error
        bad = request.prober.rows("readers/bad_json_line", **scan) if start == "{" else []
        fault = (
            f"line {bad[0][0]} is {shown(bad[0][1])}"
            if bad
            else error.reason.rpartition('", ')[2].strip(". ")
        )
        raise DataError(
            f"{path} is not valid JSON Lines: {fault}. Expected one object on each line."
        ) from error
    check_names([key for key, _ in keys], str(path))
    found = request.prober.types("readers/json", **scan, types=None)
    # DuckDB's guesses at dates are not to be trusted, and values of mixed types are read like a CSV's.
    types = {key: kind if _is_certain(kind) else "VARCHAR" for key, kind in found.items()}
    return Source(
        str(path),
        request.subquery("readers/json", **scan, types=types),
        types,
        untyped=[key for key, kind in types.items() if kind == "VARCHAR"],
        dates_only=[key for key, only_text in keys if only_text],
        costly=True,
        on_disk=True,
        locate=file.locate,
    )


def _is_certain(kind: str) -> bool:
    return family(kind) in NUMBERS or bool(re.search(r"^(STRUCT|MAP)\(|\]$", kind))
