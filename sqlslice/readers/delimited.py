"""Reads CSV and its relatives, every cell as text."""

import csv
import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlslice.errors import DataError, LimitError, OptionError, SqlsliceError, counted
from sqlslice.readers.clean_lines import is_clean
from sqlslice.readers.header import HEAD_ROWS, column_names, filled, find_header, matches
from sqlslice.readers.plain_text import TextFile
from sqlslice.readers.source import MAX_ROW_BYTES, Request, Source, exact_path, shown

_SEPARATORS = ("\t", ";", "|", ",")  # commas stand inside cells most often, so they lose a tie
_HEAD_CHARACTERS = 2**20


@dataclass(frozen=True)
class Layout:
    """The first rows of a file, as one separator splits them."""

    separator: str
    rows: list[list[str]]
    ends: list[int]  # the line on which each row ends
    header: int

    @property
    def header_line(self) -> int:
        return self.ends[self.header - 1] + 1 if self.header else 1

    @property
    def header_end(self) -> int:
        return self.ends[self.header]


def read_delimited(request: Request, path: Path, careful: bool = False) -> Source:
    """Unless `careful`, a file that starts cleanly is read in place, and a bad line fails its first scan."""
    file = TextFile.at(request, path)
    layout = _layout(request, file)
    names = column_names(request, layout.rows, layout.header, str(path), f"line {layout.header_line}")
    in_place = file.native and layout.header_end == 1 and not careful
    scan = {
        "path": exact_path(path if in_place else file.copy(request, layout.header_end)),
        "names": names,
        "separator": layout.separator,
        "header": in_place,
        "max_bytes": MAX_ROW_BYTES,
    }
    skipped = careful and _check_lines(request, path, layout, scan)

    def parsed_as(types: Mapping[str, str]) -> str:
        bad_lines = "ignore_errors" if skipped else None
        return request.subquery("readers/csv", **scan, types=types, bad_lines=bad_lines)

    def lines_are_clean(types: Mapping[str, str], filled_column: str) -> bool:
        ((threads,),) = request.prober.rows("readers/threads")
        return is_clean(path, layout.separator, threads, types, filled_column)

    return Source(
        str(path),
        parsed_as({}),
        dict.fromkeys(names, "VARCHAR"),
        parsed_as=parsed_as,
        is_clean=lines_are_clean if in_place and layout.separator in _SEPARATORS else None,
        untyped=names,
        costly=True,
        on_disk=True,
        padded=True,
        semicolons=layout.separator == ";",
        locate=lambda value: file.locate(value, layout.header_end),
    )


def _layout(request: Request, file: TextFile) -> Layout:
    lines = list(_first_lines(file, request.options.header_line or 1))
    if any("\0" in line for line in lines[:1]):
        raise DataError(f"{file.path} is not a text file, or its encoding is unusual. Give encoding.")
    given, earlier = request.options.separator, request.fallback.separator
    separators = [given] if given else [earlier, *_SEPARATORS] if earlier else _SEPARATORS
    layouts = [layout for separator in separators if (layout := _split(request, lines, separator))]
    if layouts:
        return max(layouts, key=lambda layout: _plausibility(request, layout))
    if line := request.options.header_line:
        raise OptionError(f"header_line is {line}, but {file.path} has no header on that line.")
    raise DataError(f"{file.path} is empty or has no header; expected column names and rows below them.")


def _first_lines(file: TextFile, header_line: int) -> Iterator[str]:
    size = 0
    with file.open() as text:
        for number in range(1, header_line + HEAD_ROWS):
            line = text.readline(MAX_ROW_BYTES + 1)
            if len(line) > MAX_ROW_BYTES:
                raise _too_long(file.path, number)
            if not line or (size > _HEAD_CHARACTERS and number > header_line + 10):
                return
            size += len(line)
            yield line


def _split(request: Request, lines: list[str], separator: str) -> Layout | None:
    skipped = (request.options.header_line or 1) - 1
    rows, ends = [[line] for line in lines[:skipped]], list(range(1, skipped + 1))
    reader = csv.reader(itertools.islice(lines, skipped, None), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # a cell too long for Python's reader only ends the sample
        for row in reader:
            rows.append(row)
            ends.append(skipped + reader.line_num)
    given = request.options.header_line
    if not any(map(filled, rows[skipped : skipped + 1] if given else rows)):
        return None
    return Layout(separator, rows, ends, skipped if given else find_header(rows, request.spellings))


def _plausibility(request: Request, layout: Layout) -> tuple[int, bool, bool, bool, int]:
    header = layout.rows[layout.header]
    widths = [len(row) for row in layout.rows[layout.header :] if filled(row)]
    agreeing, splits = widths.count(len(header)), len(header) > 1
    # A single column with decimal commas would pass for a title above two columns.
    has_words = not (layout.header and len(header) == 2 and all(cell.strip("-").isdigit() for cell in header))
    return (
        matches(header, request.spellings),
        has_words,
        splits and agreeing * 2 > len(widths),
        splits,
        agreeing,
    )


def _check_lines(request: Request, path: Path, layout: Layout, scan: dict[str, object]) -> bool:
    """Refuse lines that do not fit the header, apart from blank ones and footers. Say if there are such."""
    session = request.prober.sibling()  # its tables of rejected lines end with it
    with session.connection:
        session.run(
            "readers/scan",
            relation=session.render("readers/csv", **scan, types={}, bad_lines="store_rejects"),
        )
        rejects = session.rows("readers/rejects")
    for sort, count, line, text, problem in rejects:
        line += layout.header_end
        if sort == "bad":
            raise _bad_line(path, layout, line, text, problem, count)
        if sort == "footer":
            request.notes.append(f"Skipped the footer {shown(text)} on line {line} of {path}.")
    return bool(rejects)


def _bad_line(path: Path, layout: Layout, line: int, text: str, problem: str, count: int) -> SqlsliceError:
    if "LINE SIZE" in problem:
        return _too_long(path, line)
    others = f" In all, {counted(count, 'line')} cannot be read." if count > 1 else ""
    if "COLUMNS" not in problem:
        return DataError(
            f"There is an unclosed or misplaced quote on line {line} of {path}: {shown(text)}.{others} "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        )
    return DataError(
        f"There are {'more' if 'TOO MANY' in problem else 'fewer'} cells on line {line} of {path} than the "
        f"{len(layout.rows[layout.header])} columns of the header on line {layout.header_line}: "
        f"{shown(text)}.{others} Correct the line, and quote cells that hold {layout.separator!r}; "
        "or give separator or header_line if one of these is wrong."
    )


def _too_long(path: Path, line: int) -> LimitError:
    return LimitError(
        f"The row on line {line} of {path} passes the limit of {MAX_ROW_BYTES // 2**20} MB for a row or a "
        "cell. Look for an unclosed quote, leave out the long column, or use Parquet."
    )
