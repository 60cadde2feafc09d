"""Finds the header among the first rows of a text file or a sheet."""

from collections.abc import Collection, Sequence

from sqlslice.errors import DataError, counted, option
from sqlslice.readers.source import ReadRequest, shown

HEAD_ROWS = 200

Row = Sequence[str]


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def matches(row: Row, expected: Collection[str]) -> int:
    return len({name for cell in row if (name := _tidy(cell).casefold()) in expected})


def find_header(rows: Sequence[Row], expected: Collection[str]) -> int:
    """The first row with the most of the expected names, or else the first that is no title."""
    sizes = [filled(row) for row in rows]
    typical = sorted(size for size in sizes if size)[sum(map(bool, sizes)) * 3 // 4]

    def is_title(position: int) -> bool:
        row, size = rows[position], sizes[position]
        if size < typical and (sizes[position + 1 : position + 2] == [0] or "".join(row).startswith("#")):
            return True
        # pandas leaves the header of its index empty.
        return not size or (size + (not row[0].strip())) * 2 <= typical

    plain = next((position for position in range(len(rows)) if not is_title(position)), sizes.index(typical))
    # Below the plain header, a single match is more likely a value, such as the y of a y/n column.
    found = [matches(row, expected) for row in rows]
    best = max(range(len(rows)), key=lambda position: (found[position], position == plain))
    # In a list of ids, though, a title is as wide as the header.
    credible = sizes[best] > sizes[plain] or found[best] > 1 or best < plain or typical == 1
    return best if credible else plain


def column_names(
    request: ReadRequest, rows: Sequence[Row], position: int, where: str, line: str
) -> list[str]:
    """The names in the header row. Empty columns at the end are left out."""
    if titles := [row for row in rows[:position] if filled(row)]:
        request.notes.append(
            f"The header of {where} is on {line}. Skipped {counted(len(titles), 'row')} above it, "
            f"starting with {shown(next(cell for cell in titles[0] if cell.strip()))}. "
            f"{option('header_line')} sets another."
        )
    names = [_tidy(cell) for cell in rows[position]]
    while names and not any(filled(row[len(names) - 1 : len(names)]) for row in rows[position:]):
        names.pop()
    names = [name or f"column{number}" for number, name in enumerate(names, 1)]
    try:
        return request.distinct_names(names, f"{line} of {where}")
    except DataError as error:
        raise DataError(f"{error} If that is not the header, give {option('header_line')}.") from None


def _tidy(cell: str) -> str:
    return cell.replace("\0", "").strip().strip("\ufeff")
