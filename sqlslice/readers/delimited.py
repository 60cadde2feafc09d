"""Reads CSV and its relatives, every cell as text."""

import csv
import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from sqlslice.errors import DataError, OptionError, counted, option, option_name
from sqlslice.readers.header import HEAD_ROWS, column_names, filled, find_header, matches
from sqlslice.readers.plain_text import TextFile
from sqlslice.readers.source import MAX_ROW_BYTES, File, RawRows, ReadRequest, exact_path, shown

_SEPARATORS = ("\t", ";", "|", ",")  # commas stand inside cells most often, so they lose a tie
_HEAD_CHARACTERS = 2**20


class Head(NamedTuple):
    """The first rows of a file, as one separator splits them."""

    separator: str
    rows: list[list[str]]
    header: int  # its place among the rows
    header_line: int
    header_end: int  # a later line, if a name holds a line break


def read_file(request: ReadRequest, file: File) -> RawRows:
    """A file that starts cleanly is read in place, and a bad line then fails its first scan."""
    text = TextFile(request, file)
    head = _head(request, text)
    names = column_names(request, head.rows, head.header, file.name, f"line {head.header_line}")
    # DuckDB could unpack an archive itself, but would not notice that it is truncated.
    in_place = text.encoding == "utf-8" and head.header_end == 1 and not (file.codec or request.check_lines)
    path = exact_path(file.path if in_place else text.copy(request, head.header_end))
    scan = {"path": path, "names": names, "separator": head.separator, "header": in_place}
    scan |= {"max_bytes": MAX_ROW_BYTES, "escape": '"', "bad_lines": None}
    if request.check_lines:
        scan |= _check_lines(request, text, head, scan)

    def parsed_as(types: Mapping[str, str]) -> str:
        return request.session.subquery("readers/csv", **scan, types=types)

    source = RawRows(file.name, parsed_as({}), dict.fromkeys(names, "VARCHAR"), names, parsed_as=parsed_as)
    source.costly = source.on_disk = source.padded = True
    source.semicolons = head.separator == ";"
    source.locate = lambda value: text.locate(value, head.header_end)
    return source


def _head(request: ReadRequest, text: TextFile) -> Head:
    file, lines = text.file, list(_first_lines(text, request.options.header_line or 1))
    if any("\0" in line for line in lines[:1]):
        raise DataError(f"{file} is not a text file, or its encoding is unusual. Give {option('encoding')}.")
    given, earlier = request.options.separator, request.fallback.separator
    separators = [given] if given else [earlier, *_SEPARATORS] if earlier else _SEPARATORS
    heads = [head for separator in separators if (head := _split(request, lines, separator))]
    if heads:
        return max(heads, key=lambda head: _plausibility(request, head))
    if line := request.options.header_line:
        raise OptionError(f"{option('header_line', line)} was given, but {file} has no header on that line.")
    raise DataError(f"{file} is empty or has no header; expected column names and rows below them.")


def _first_lines(text: TextFile, header_line: int) -> Iterator[str]:
    size = 0
    with text.open() as stream:
        for number in range(1, header_line + HEAD_ROWS):
            line = stream.readline(MAX_ROW_BYTES + 1)
            if len(line) > MAX_ROW_BYTES:
                raise text.too_long(f"The row on line {number}")
            if not line or (size > _HEAD_CHARACTERS and number > header_line + 10):
                return
            size += len(line)
            yield line


def _split(request: ReadRequest, lines: list[str], separator: str) -> Head | None:
    skipped = (request.options.header_line or 1) - 1
    rows, ends = [[line] for line in lines[:skipped]], list(range(skipped + 1))
    reader = csv.reader(itertools.islice(lines, skipped, None), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a cell too long for Python's reader only ends the sample
        for row in reader:
            rows.append(row)
            ends.append(skipped + reader.line_num)
    given = request.options.header_line
    if not any(map(filled, rows[skipped : skipped + 1] if given else rows)):
        return None
    header = skipped if given else find_header(rows, request.spellings)
    return Head(separator, rows, header, ends[header] + 1, ends[header + 1])


def _plausibility(request: ReadRequest, head: Head) -> tuple[int, bool, bool, bool, int]:
    header = head.rows[head.header]
    widths = [len(row) for row in head.rows[head.header :] if filled(row)]
    agreeing, splits = widths.count(len(header)), len(header) > 1
    # A single column with decimal commas would pass for a title above two columns.
    has_words = not (head.header and len(header) == 2 and all(cell.strip("-").isdigit() for cell in header))
    named = matches(header, request.spellings)
    return named, has_words, splits and agreeing * 2 > len(widths), splits, agreeing


def _check_lines(request: ReadRequest, text: TextFile, head: Head, scan: dict[str, Any]) -> dict[str, Any]:
    """Refuse lines that do not fit the header, apart from blank ones and footers. Return how to scan them."""
    found = {}
    for escape in '"\\':  # Spark writes a quote inside a cell as \"
        with (session := request.prober.sibling()).connection:  # its tables of rejected lines end with it
            trial = scan | {"escape": escape, "bad_lines": "store_rejects"}
            session.run("readers/scan", relation=session.render("readers/csv", **trial, types={}))
            found[escape] = session.rows("readers/rejects")
        if all(sort != "bad" for sort, *_ in found[escape]):
            break
    escape = min(found, key=lambda each: sum(count for sort, count, *_ in found[each] if sort == "bad"))
    for sort, count, line, content, problem in found[escape]:
        line += head.header_end
        if sort == "bad" and "LINE SIZE" in problem:
            raise text.too_long(f"The row on line {line}")
        if sort == "bad":
            raise _bad_line(text.file, head, line, content, problem, count)
        if sort == "footer":
            request.notes.append(f"Skipped the footer {shown(content)} on line {line} of {text.file}.")
    return {"escape": escape, "bad_lines": "ignore_errors" if found[escape] else None}


def _bad_line(file: File, head: Head, line: int, text: str, problem: str, count: int) -> DataError:
    others = f" In all, {counted(count, 'line')} cannot be read." if count > 1 else ""
    if "COLUMNS" not in problem:
        return DataError(
            f"There is an unclosed or misplaced quote on line {line} of {file}: {shown(text)}.{others} "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        )
    return DataError(
        f"There are {'more' if 'TOO MANY' in problem else 'fewer'} cells on line {line} of {file} than the "
        f"{len(head.rows[head.header])} columns of the header on line {head.header_line}: "
        f"{shown(text)}.{others} Correct the line, and quote cells that hold {head.separator!r}; "
        f"or give {option_name('separator')} or {option_name('header_line')} if one of these is wrong."
    )
