"""Counts the shapes that the values of text columns have: integer, day-first date, word and so on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlslice import progress
from sqlslice.errors import counted
from sqlslice.execution.session import Session
from sqlslice.readers.source import Request, Source, shown

_SAMPLE_CELLS = 100_000
_SAMPLE_ROWS = 50
_MAX_EXPRESSIONS = 200
_ONLY_TEXT = {"text", "leading_zero", "with_symbol"}
_ANYWHERE = ("empty row", "repeated header")

# Types that a quick test can confirm for a whole column: the shapes that they allow, and need.
_PLAIN = {
    "BIGINT": ({"integer"}, "integer"),
    "DOUBLE": ({"integer", "point", "point_or_thousands"}, "point"),
    "BOOLEAN": ({"boolean"}, "boolean"),
    "DATE": ({"iso_date"}, "iso_date"),
    "TIMESTAMP": ({"iso_time"}, "iso_time"),
}


@dataclass(frozen=True)
class Tally:
    count: int
    first: str
    position: int


@dataclass
class Census:
    """What one column holds. The shapes are those of sql/readers/shapes.sql."""

    shapes: dict[str, Tally] = field(default_factory=dict)
    with_time: bool = False
    untidy: bool = False  # some values have spaces around them, or stand for a missing value
    maybe_versions: bool = False  # 1.1 and 1.10 might both occur

    def earliest(self, shapes: set[str]) -> str:
        return min((self.shapes[shape] for shape in shapes), key=lambda tally: tally.position).first

    def total(self, shapes: set[str]) -> int:
        return sum(self.shapes[shape].count for shape in shapes)


def take_census(
    request: Request, session: Session, source: Source, columns: Sequence[str]
) -> tuple[Source, dict[str, Census]]:
    """The source without its padding, and a census of each column that holds for all its rows.

    A sample proposes types, and one quick pass confirms them. Only the other columns are counted in full.
    """
    limit = max(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(columns), 1))
    censuses = _count_shapes(session, source, columns, limit)
    guesses = {name: kind for name, census in censuses.items() if (kind := _plain_type(census))}
    progress.report(f"Checking the values of {source.name}")
    # One word, or one leading zero, makes a column text whatever follows; a refusal, though, counts them all.
    undecided = [
        name
        for name, census in censuses.items()
        if name not in guesses and (request.target(name) or not _ONLY_TEXT & set(census.shapes))
    ]
    if _is_clean(source, censuses, guesses, limit):
        return replace(source, padded=False), censuses | _count_shapes(session, source, undecided, None)
    groups = grouped(guesses)
    ((rows, padding, *confirmed),) = session.rows(
        "readers/confirm", source=source, guesses=guesses, groups=groups
    )
    doubtful = [name for names, holds in zip(groups, confirmed, strict=False) if not holds for name in names]
    if padding:
        source = _without_padding(request, session, source)
        undecided = [name for name in columns if name not in guesses]
    elif rows <= limit:
        return source, censuses
    return source, censuses | _count_shapes(session, source, [*doubtful, *undecided], None)


def _is_clean(source: Source, censuses: dict[str, Census], guesses: dict[str, str], sampled: int) -> bool:
    """Try the quickest proof, if there are more rows than were sampled."""
    if source.is_clean is None or len(source.types) > _MAX_EXPRESSIONS:
        return False
    filled = next(
        (name for name in guesses if censuses[name].total(set(censuses[name].shapes)) == sampled), None
    )
    return filled is not None and source.is_clean(source.types | guesses, filled)


def grouped(treatments: Mapping[str, Hashable]) -> list[list[str]]:
    """Columns that share an expression. DuckDB needs quadratic time to plan one for each of thousands."""
    groups: dict[Hashable, list[str]] = {}
    for name, treatment in treatments.items():
        groups.setdefault(treatment if len(treatments) > _MAX_EXPRESSIONS else name, []).append(name)
    return list(groups.values())


def _count_shapes(
    session: Session, source: Source, columns: Sequence[str], limit: int | None
) -> dict[str, Census]:
    censuses = [Census() for _ in columns]
    found = (
        session.rows("readers/shapes", relation=source.relation, columns=columns, limit=limit)
        if columns
        else []
    )
    for number, shape, count, first, position, with_time, untidy, maybe_versions in found:
        census = censuses[number]
        census.untidy |= untidy
        if shape != "missing":
            census.shapes[shape] = Tally(count, first, position)
            census.with_time |= with_time
            census.maybe_versions |= maybe_versions
    return dict(zip(columns, censuses, strict=True))


def _plain_type(census: Census) -> str | None:
    shapes = census.shapes
    fitting = (
        kind for kind, (allowed, needed) in _PLAIN.items() if needed in shapes and set(shapes) <= allowed
    )
    return None if census.untidy else next(fitting, None)


def _without_padding(request: Request, session: Session, source: Source) -> Source:
    found = {sort: Tally(*tally) for sort, *tally in session.rows("readers/padding", source=source)}
    data_end = found.pop("data", Tally(0, "", 0)).position
    # What looks like a footer is one only below all the data, and a total only if it adds up.
    sorts = [sort for sort, tally in found.items() if sort in _ANYWHERE or tally.position > data_end]
    if "total row" in sorts and not session.rows("readers/adds_up", source=source)[0][0]:
        sorts.remove("total row")
        request.notes.append(
            f"The last row of {source.name} starts with {shown(found['total row'].first)} but holds no "
            "column's sum, so it was read as data."
        )
    if not sorts:
        return source
    request.notes.extend(f"Skipped {counted(found[sort].count, sort)} in {source.name}." for sort in sorts)
    select = request.subquery("readers/without_padding", source=source, sorts=sorts)
    return replace(source, relation=select, parsed_as=None)
