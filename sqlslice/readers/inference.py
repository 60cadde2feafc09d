"""Decides, on all of its values, whether a text column holds numbers, dates, booleans or text."""

from dataclasses import dataclass, replace

from sqlslice.errors import DataError, counted
from sqlslice.execution.session import Session
from sqlslice.readers.census import Census, grouped, take_census
from sqlslice.readers.conform import family, misfit
from sqlslice.readers.options import ReadOptions
from sqlslice.readers.source import Request, Source, shown

_DECIMAL_PROOF = {"point": ".", "grouped_point": ".", "comma": ","}
_DECIMAL_OPEN = {"point_or_thousands", "comma_or_thousands"}
_FRACTIONS = {*_DECIMAL_PROOF, *_DECIMAL_OPEN, "infinity"}
_NUMBERS = {"integer", "grouped_integer", "long_digits", "bare_exponent", *_FRACTIONS}
_PLAIN_NUMBERS = {"integer", "long_digits", "bare_exponent", "point", "point_or_thousands", "infinity"}
_ORDER_PROOF = {"day_first": "dmy", "month_first": "mdy"}
_ORDER_OPEN = {"day_or_month_first"}
_ISO_DATES = {"iso_date", "iso_time", "iso_zoned"}
_DATES = {*_ISO_DATES, *_ORDER_PROOF, *_ORDER_OPEN, "clear_date", "year_first"}


@dataclass(frozen=True)
class Reading:
    """How sql/readers/typed.sql turns a column's text into values of the type `kind`."""

    method: str = "text"
    kind: str = "VARCHAR"
    convention: str | None = None  # the decimal mark or the order of a date


def infer_types(request: Request, source: Source, columns: list[str]) -> tuple[Source, ReadOptions]:
    """The source with these columns typed, and the conventions that it was found to follow."""
    session = request.prober if source.on_disk else request.session
    source, censuses = take_census(request, session, source, columns)
    judge = _Judge(request, session, source, censuses)
    readings = dict.fromkeys(source.untyped if source.padded else (), Reading())
    for name in columns:
        if (reading := judge.reading(name)) != Reading():
            readings[name] = reading
    types = source.types | {name: reading.kind for name, reading in readings.items()}
    typed = replace(source, relation=_typed(request, source, readings), types=types)
    return typed, request.settled(_only(judge.marks), _only(judge.orders))


def _typed(request: Request, source: Source, readings: dict[str, Reading]) -> str:
    if source.parsed_as:  # the parser's own conversion is the fastest
        plain = {name: reading.kind for name, reading in readings.items() if reading.method == "plain"}
        source = replace(source, relation=source.parsed_as(plain))
        readings = {name: reading for name, reading in readings.items() if name not in plain}
    lists = [names for names in grouped(readings) if len(names) > 1]
    places = {
        name: (number, place) for number, names in enumerate(lists) for place, name in enumerate(names, 1)
    }
    return request.subquery("readers/typed", source=source, readings=readings, lists=lists, places=places)


def _cast(census: Census, kind: str) -> Reading:
    return Reading("cast" if census.untidy else "plain", kind)


def _only(choices: set[str]) -> str | None:
    return next(iter(choices)) if len(choices) == 1 else None


class _Judge:
    """Reads each column by its own values first, then by the other columns', then by earlier files'."""

    def __init__(
        self, request: Request, session: Session, source: Source, censuses: dict[str, Census]
    ) -> None:
        self.request, self.session, self.source, self.censuses = request, session, source, censuses
        self.marks = self._proven(_NUMBERS, _DECIMAL_PROOF)
        self.orders = self._proven(_DATES, _ORDER_PROOF)

    def _proven(self, allowed: set[str], proofs: dict[str, str]) -> set[str]:
        columns = [set(census.shapes) for census in self.censuses.values() if set(census.shapes) <= allowed]
        return {proofs[shape] for shapes in columns for shape in shapes & set(proofs)}

    def reading(self, name: str) -> Reading:
        census = self.censuses[name]
        shapes = set(census.shapes)
        if target := self.request.target(name):
            return self._stored(name, target)
        if shapes and shapes <= _DATES:
            return self._date(name)
        if not shapes or name in self.source.dates_only:
            return Reading()
        if shapes == {"boolean"}:
            return _cast(census, "BOOLEAN")
        if shapes <= _NUMBERS and not self._holds_codes(name):
            return self._number(name, "DOUBLE" if shapes & _FRACTIONS else "BIGINT")
        if "with_symbol" in shapes and shapes <= {*_NUMBERS, "with_symbol"}:
            return self._keep_text(name, f"{shown(census.earliest({'with_symbol'}))} is no plain number")
        for sort, fitting in (("numbers", _NUMBERS), ("dates", _DATES)):
            odd = shapes - fitting
            if odd and "leading_zero" not in odd and census.total(shapes & fitting) > census.total(odd):
                return self._keep_text(name, f"among its {sort} stands {shown(census.earliest(odd))}")
        return Reading()

    def _stored(self, name: str, target: str) -> Reading:
        census = self.censuses[name]
        shapes = set(census.shapes)
        if odd := shapes - (_DATES if family(target) == "date" else {*_NUMBERS, "boolean"}):
            raise misfit(self.source, name, target, census.earliest(odd), census.total(odd))
        if family(target) == "date":
            return self._date(name)
        if shapes == {"boolean"}:
            return _cast(census, "BOOLEAN")
        # Digits stay text on their way to an exact type, as a float would round them.
        exact = "BIGINT" if shapes <= {"integer"} else "VARCHAR"
        return self._number(name, "DOUBLE" if family(target) == "float" else exact)

    def _holds_codes(self, name: str) -> bool:
        census = self.censuses[name]
        shapes = set(census.shapes)
        if not shapes & _FRACTIONS:
            return bool(shapes & {"long_digits", "bare_exponent"})
        if not census.maybe_versions or name.casefold() in self.request.spellings:
            return False
        if twins := self.session.rows("readers/versions", relation=self.source.relation, column=name):
            self._keep_text(name, f"it has both {twins[0][0]} and {twins[0][0]}0, as codes do")
        return bool(twins)

    def _number(self, name: str, kind: str) -> Reading:
        census = self.censuses[name]
        shapes = set(census.shapes)
        given = self.request.options.decimal
        own = {_DECIMAL_PROOF[shape] for shape in shapes & set(_DECIMAL_PROOF)}
        if len(own) > 1 or (given and own - {given}):
            odd = {shape for shape in shapes if _DECIMAL_PROOF.get(shape) not in (None, given or ".")}
            return self._unreadable(name, odd, f"the decimal mark is {given or '.'!r}")
        if (
            own == {","}
            and "." in self.marks
            and not (given or self.source.semicolons or self.request.target(name))
        ):
            return self._keep_text(name, "it has commas, and the other columns have decimal points")
        mark = given or _only(own) or _only(self.marks) or self.request.fallback.decimal
        if mark is None and shapes & _DECIMAL_OPEN:
            if self.source.semicolons or "comma_or_thousands" in shapes:
                raise self._ambiguous(
                    name,
                    _DECIMAL_OPEN,
                    "a decimal mark or a thousands separator",
                    "decimal='.' or decimal=','",
                )
            self.marks = self.marks or {"."}
        plain = shapes <= _PLAIN_NUMBERS and (mark != "," or "point_or_thousands" not in shapes)
        return _cast(census, kind) if plain and kind != "VARCHAR" else Reading("number", kind, mark or ".")

    def _date(self, name: str) -> Reading:
        census = self.censuses[name]
        shapes = set(census.shapes)
        kind = (
            "TIMESTAMP WITH TIME ZONE"
            if "iso_zoned" in shapes
            else "TIMESTAMP"
            if census.with_time
            else "DATE"
        )
        if shapes <= _ISO_DATES:
            return _cast(census, kind)
        given = self.request.options.date_order
        own = {_ORDER_PROOF[shape] for shape in shapes & set(_ORDER_PROOF)}
        if given == "ymd" or (not given and self.request.fallback.date_order == "ymd"):
            return self._year_first(name, kind)
        if "year_first" in shapes:
            return self._keep_text(name, "its dates would need date_order='ymd'")
        if len(own) > 1 or (given and own - {given}):
            order = given or _ORDER_PROOF[min(_ORDER_PROOF, key=lambda shape: census.shapes[shape].position)]
            odd = {shape for shape in shapes if _ORDER_PROOF.get(shape) not in (None, order)}
            raise self._conflict(name, odd, f"the date_order is {order!r}")
        chosen = given or _only(own) or _only(self.orders) or self.request.fallback.date_order
        if chosen is None and shapes & _ORDER_OPEN:
            raise self._ambiguous(
                name, _ORDER_OPEN, "the day or the month first", "date_order='dmy', 'mdy' or 'ymd'"
            )
        return Reading("date", kind, chosen or "dmy")

    def _year_first(self, name: str, kind: str) -> Reading:
        for (value,) in self.session.rows(
            "readers/not_year_first", relation=self.source.relation, column=name
        ):
            raise DataError(
                f"{self._cite(name, value)} does not start with a year. Give date_order='dmy' or 'mdy'."
            )
        return Reading("date", kind, "ymd")

    def _unreadable(self, name: str, odd: set[str], rule: str) -> Reading:
        if name.casefold() in self.request.spellings:
            raise self._conflict(name, odd, rule)
        return self._keep_text(name, f"it has {shown(self.censuses[name].earliest(odd))}, but {rule}")

    def _keep_text(self, name: str, reason: str) -> Reading:
        self.request.notes.append(f"The column {name!r} was read as text: {reason}.")
        return Reading()

    def _conflict(self, name: str, odd: set[str], rule: str) -> DataError:
        census = self.censuses[name]
        return DataError(
            f"{self._cite(name, census.earliest(odd))} does not fit: {rule} "
            f"({counted(census.total(odd), 'such value')}). Write the whole column in one way."
        )

    def _ambiguous(self, name: str, shapes: set[str], what: str, options: str) -> DataError:
        census = self.censuses[name]
        value = census.earliest(shapes & set(census.shapes))
        return DataError(f"{self._cite(name, value)} is ambiguous: it may have {what}. Give {options}.")

    def _cite(self, name: str, value: str) -> str:
        line = self.source.locate(value)
        place = f"in the column {name!r} on {line}" if line else f"in the column {name!r}"
        return f"The value {shown(value)} {place} of {self.source.name}"
