"""Gives columns the names and types that the caller expects, without loss."""

import re
from dataclasses import dataclass, replace

from sqlslice.errors import DataError, counted
from sqlslice.readers.source import Request, Source, reading, shown

_FAMILIES = {
    "integer": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER",
    "decimal": r"DECIMAL\(\d+, ?\d+\)",
    "float": r"FLOAT|DOUBLE",
    "boolean": r"BOOLEAN",
    "date": r"DATE|TIMESTAMP(_N?M?S)?( WITH TIME ZONE)?",
    "text": r"VARCHAR|ENUM\(.*\)",
}
_FAMILY = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _FAMILIES.items()), re.DOTALL)
NUMBERS = ("integer", "decimal", "float", "boolean")


def family(kind: str) -> str:
    return (match.lastgroup if (match := _FAMILY.fullmatch(kind)) else None) or "other"


def is_number(kind: str) -> bool:
    return family(kind) in ("integer", "decimal", "float")


@dataclass(frozen=True)
class Conversion:
    column: str
    name: str
    kind: str
    target: str

    @property
    def families(self) -> tuple[str, str]:
        return family(self.kind), family(self.target)

    @property
    def may_lose(self) -> bool:
        return self.kind != self.target and self.target != "VARCHAR"


def conform(request: Request, source: Source) -> Source:
    conversions = [
        Conversion(column, request.spelling(column), kind, request.target(column) or _plain(kind))
        for column, kind in source.types.items()
    ]
    if all(each.name == each.column and each.kind == each.target for each in conversions):
        return source
    if risky := [each for each in conversions if each.may_lose]:
        _refuse_losses(request, source, risky)
    select = request.subquery("readers/conform", relation=source.relation, conversions=conversions)
    return replace(source, relation=select, types={each.name: each.target for each in conversions})


def _plain(kind: str) -> str:
    """An ENUM would refuse the new values of later data, and a column of the NULL type any value."""
    return "VARCHAR" if family(kind) == "text" or kind.strip('"') == "NULL" else kind


def _refuse_losses(request: Request, source: Source, conversions: list[Conversion]) -> None:
    with reading(source.name, "Give its columns the types of the loaded data."):
        (losses,) = request.session.rows("readers/losses", relation=source.relation, conversions=conversions)
        for conversion, count in zip(conversions, losses, strict=True):
            if count:
                ((value,),) = request.session.rows(
                    "readers/first_loss", relation=source.relation, conversion=conversion
                )
                raise misfit(source, conversion.name, conversion.target, value, count)


def misfit(source: Source, column: str, target: str, value: str, count: int) -> DataError:
    line = source.locate(value)
    return DataError(
        f"The column {column!r} of {source.name} has {counted(count, 'value')} that its type, {target}, "
        f"cannot hold; the first is {shown(value)}{f' on {line}' if line else ''}. Correct the data, "
        "or load all of it again, so that the column gets a type that fits."
    )
