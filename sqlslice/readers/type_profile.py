"""Counts the shapes that the values of text columns have: integer, day-first date, word and so on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlslice import progress
from sqlslice.errors import counted
from sqlslice.execution.session import Session
from sqlslice.readers.source import RawRows, ReadRequest, shown

_SAMPLE_CELLS = 100_000
_SAMPLE_ROWS = 50
_MAX_EXPRESSIONS = 200
_ONLY_TEXT = {"text", "leading_zero", "with_symbol"}
_ANYWHERE = ("empty row", "repeated header")

# Types that a quick test can confirm, by the shapes in a sample. Among decimals, integers may stand too.
_PLAIN = {"integer": "BIGINT", "point": "DOUBLE", "boolean": "BOOLEAN", "iso_date": "DATE"}
_PLAIN |= {"iso_time": "TIMESTAMP", "iso_zoned": "TIMESTAMP WITH TIME ZONE"}


class Occurrences(NamedTuple):
    rows: int
    first: str
    position: int


@dataclass
class TypeProfile:
    """What one column holds. The shapes are those of sql/readers/shapes.sql."""

    shapes: dict[str, Occurrences] = field(default_factory=dict)
    traits: set[str] = field(default_factory=set)  # what some of its values have, such as a time of day

    def earliest(self, shapes: set[str]) -> str:
        return min((self.shapes[shape] for shape in shapes), key=lambda found: found.position).first

    def total(self, shapes: set[str]) -> int:
        return sum(self.shapes[shape].rows for shape in shapes)


Profiles = dict[str, TypeProfile]


def profile_types(
    request: ReadRequest, session: Session, source: RawRows, columns: Sequence[str]
) -> tuple[RawRows, Profiles]:
    """The source without its padding, and a profile of each column that holds for all its rows.

    A sample proposes types, and one quick pass confirms them. Only the other columns are counted in full.
    """
    limit = max(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(columns), 1))
    profiles = _count_shapes(session, source, columns, limit)
    plain = {name: kind for name, profile in profiles.items() if (kind := _plain_type(profile))}
    progress.report(f"Checking the values of {source.name}")
    # One word, or one leading zero, makes a column text whatever follows; a refusal, though, counts them all.
    text = {
        name for name in columns if _ONLY_TEXT & profiles[name].shapes.keys() and not request.target(name)
    }
    groups = grouped(plain)
    [(rows, padding, *confirmed)] = session.rows("readers/confirm", source=source, types=plain, groups=groups)
    doubtful = [name for names, holds in zip(groups, confirmed, strict=False) if not holds for name in names]
    if padding:
        source, text = _without_padding(request, session, source), set()
    elif rows <= limit:
        return source, profiles
    undecided = [name for name in columns if name not in plain and name not in text]
    return source, profiles | _count_shapes(session, source, [*doubtful, *undecided], None)


def grouped(treatments: Mapping[str, Hashable]) -> list[list[str]]:
    """Columns that share an expression. DuckDB needs quadratic time to plan one for each of thousands."""
    groups: dict[Hashable, list[str]] = {}
    for name, treatment in treatments.items():
        groups.setdefault(treatment if len(treatments) > _MAX_EXPRESSIONS else name, []).append(name)
    return list(groups.values())


def _count_shapes(session: Session, source: RawRows, columns: Sequence[str], limit: int | None) -> Profiles:
    profiles = {name: TypeProfile() for name in columns}
    found = session.rows("readers/shapes", source=source, columns=columns, limit=limit) if columns else []
    for number, shape, traits, *occurrences in found:
        profiles[columns[number]].traits.update(filter(None, traits))
        if shape != "missing":
            profiles[columns[number]].shapes[shape] = Occurrences(*occurrences)
    return profiles


def _plain_type(profile: TypeProfile) -> str | None:
    shapes = set(profile.shapes)
    shapes -= {"integer", "point_or_thousands"} if "point" in shapes else set()
    return _PLAIN.get(shapes.pop()) if len(shapes) == 1 and "untidy" not in profile.traits else None


def _without_padding(request: ReadRequest, session: Session, source: RawRows) -> RawRows:
    found = {sort: Occurrences(*rest) for sort, *rest in session.rows("readers/padding", source=source)}
    data_end = found.pop("data", Occurrences(0, "", 0)).position
    # What looks like a footer is one only below all the data, and a total only if it adds up.
    sorts = [sort for sort, each in found.items() if sort in _ANYWHERE or each.position > data_end]
    if "total row" in sorts and not session.rows("readers/adds_up", source=source)[0][0]:
        sorts.remove("total row")
        label = shown(found["total row"].first)
        request.notes.append(f"The last row of {source.name}, {label}, is no column's sum, so it is data.")
    if not sorts:
        return source
    request.notes.extend(f"Skipped {counted(found[sort].rows, sort)} in {source.name}." for sort in sorts)
    select = request.session.subquery("readers/without_padding", source=source, sorts=sorts)
    return replace(source, relation=select, parsed_as=None)
