"""Gives columns types that can be sliced and stored, and then the names and types that the caller expects."""

import re
from dataclasses import replace
from typing import NamedTuple

from sqlslice.errors import DataError, counted
from sqlslice.readers.source import RawRows, ReadRequest, reading, shown

_FAMILIES = {
    "integer": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER",
    "decimal": r"DECIMAL\(\d+, ?\d+\)",
    "float": r"FLOAT|DOUBLE",
    "boolean": r"BOOLEAN",
    "date": r"DATE|TIMESTAMP[A-Z_ ]*",
    "text": r"VARCHAR|ENUM\(.*\)",
}
_FAMILY = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _FAMILIES.items()), re.DOTALL)
NUMBERS = ("integer", "decimal", "float", "boolean")
# These cannot be sliced, or not stored in a file that DuckDB 1.4 opens, or would refuse later values.
_REPLACED = dict.fromkeys(("VARIANT", "GEOMETRY", "ENUM", '"NULL"', "NULL"), "VARCHAR")
_REPLACED |= {"TIMESTAMPTZ_NS": "TIMESTAMP WITH TIME ZONE", "TIME_NS": "TIME"}
# A type, which a field's name is not, as a space follows that; or a quoted name, to pass over.
_TYPE = re.compile(r"""(\w+|"NULL")(?:\((?:'[^']*'|, )+\))?(?=[,)[]|$)|("[^"]*")""")


def family(kind: str) -> str:
    return (match.lastgroup if (match := _FAMILY.fullmatch(kind)) else None) or "other"


def is_number(kind: str) -> bool:
    return family(kind) in ("integer", "decimal", "float")


def plain_type(kind: str, **others: str) -> str:
    """The type that stands in for this one, inside structs and lists too."""
    return _TYPE.sub(lambda found: (_REPLACED | others).get(found[1], found[0]), kind)


class Conversion(NamedTuple):
    column: str
    name: str
    kind: str
    target: str
    families: tuple[str, str]


def conform(request: ReadRequest, source: RawRows) -> RawRows:
    conversions, risky = [], []
    with reading(source.name, "Give its columns the types of the loaded data."):
        for column, kind in source.types.items():
            target = request.target(column) or _first_type(request, source, column, kind)
            families = family(kind), family(target)
            conversions.append(Conversion(column, request.spelling(column), kind, target, families))
            if request.target(column) not in (None, kind, plain_type(kind), "VARCHAR"):
                risky.append(conversions[-1])
        losses = request.session.rows("readers/losses", source=source, conversions=risky)[0] if risky else ()
    for conversion, (count, value) in zip(risky, losses, strict=True):
        if count:
            raise misfit(source, conversion.name, conversion.target, value, count)
    if (types := {each.name: each.target for each in conversions}) == source.types:
        return source
    select = request.session.subquery("readers/conform", relation=source.relation, conversions=conversions)
    return replace(source, relation=select, types=types)


def _first_type(request: ReadRequest, source: RawRows, column: str, kind: str) -> str:
    """The type of a column that has no stored one."""
    if family(kind) != "decimal" and kind not in ("HUGEINT", "UHUGEINT"):
        return plain_type(kind)
    size = [int(number) for number in re.findall(r"\d+", kind)] or [38, 0]
    return request.session.rows("readers/exact_type", source=source, column=column, size=size)[0][0] or kind


def misfit(source: RawRows, column: str, target: str, value: str, count: int) -> DataError:
    line = source.locate(value)
    return DataError(
        f"The column {column!r} of {source.name} has {counted(count, 'value')} that its type, {target}, "
        f"cannot hold; the first is {shown(value)}{f' on {line}' if line else ''}. Correct the data, "
        "or load all of it again, so that the column gets a type that fits."
    )
