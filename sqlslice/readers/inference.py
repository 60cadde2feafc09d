"""Decides, on all of its values, whether a text column holds numbers, dates, booleans or text."""

from dataclasses import replace
from typing import Any, NamedTuple

from sqlslice.errors import DataError, counted, option, option_name
from sqlslice.execution.session import Session
from sqlslice.readers.conform import family, misfit
from sqlslice.readers.source import RawRows, ReadRequest, shown
from sqlslice.readers.type_profile import Profiles, TypeProfile, grouped, profile_types

_DECIMAL_PROOF = {"point": ".", "grouped_point": ".", "comma": ","}
_DECIMAL_OPEN = {"point_or_thousands", "comma_or_thousands"}
_FRACTIONS = {*_DECIMAL_PROOF, *_DECIMAL_OPEN, "infinity"}
_NUMBERS = {"integer", "grouped_integer", "long_digits", "bare_exponent", *_FRACTIONS}
_PLAIN_NUMBERS = {"integer", "long_digits", "bare_exponent", "point", "point_or_thousands", "infinity"}
_ORDER_PROOF = {"day_first": "dmy", "month_first": "mdy"}
_ORDER_OPEN = {"day_or_month_first"}
_ISO_DATES = {"iso_date", "iso_time", "iso_zoned"}
_DATES = {*_ISO_DATES, *_ORDER_PROOF, *_ORDER_OPEN, "clear_date", "year_first"}


class Reading(NamedTuple):
    """How sql/readers/typed.sql turns a column's text into values of the type `kind`."""

    method: str = "text"
    kind: str = "VARCHAR"
    convention: str | None = None  # the decimal mark or the order of a date


def infer_types(request: ReadRequest, source: RawRows, columns: list[str]) -> RawRows:
    """The source with these columns typed. The conventions that it follows go into `request.fallback`."""
    session = request.prober if source.on_disk else request.session
    source, profiles = profile_types(request, session, source, columns)
    chooser = _TypeChooser(request, session, source, profiles)
    readings = dict.fromkeys(source.untyped if source.padded else (), Reading())
    readings |= {name: reading for name in columns if (reading := chooser.reading(name)) != Reading()}
    proven: dict[str, Any] = {"decimal": _only(chooser.marks), "date_order": _only(chooser.orders)}
    request.fallback = replace(request.fallback, **{key: value for key, value in proven.items() if value})
    types = source.types | {name: reading.kind for name, reading in readings.items()}
    return replace(source, relation=_typed(request, source, readings), types=types)


def _typed(request: ReadRequest, source: RawRows, readings: dict[str, Reading]) -> str:
    if source.parsed_as:  # the parser's own conversion is the fastest
        plain = {name: reading.kind for name, reading in readings.items() if reading.method == "plain"}
        source = replace(source, relation=source.parsed_as(plain))
        readings = {name: reading for name, reading in readings.items() if name not in plain}
    lists = [names for names in grouped(readings) if len(names) > 1]
    places = {name: (n, place) for n, names in enumerate(lists) for place, name in enumerate(names, 1)}
    return request.session.subquery(
        "readers/typed", source=source, readings=readings, lists=lists, places=places
    )


def _cast(profile: TypeProfile, kind: str) -> Reading:
    return Reading("cast" if "untidy" in profile.traits else "plain", kind)


def _only(choices: set[str]) -> str | None:
    return next(iter(choices)) if len(choices) == 1 else None


class _TypeChooser:
    """Reads each column by its own values first, then by the other columns', then by earlier files'."""

    def __init__(self, request: ReadRequest, session: Session, source: RawRows, profiles: Profiles) -> None:
        self.request, self.session, self.source, self.profiles = request, session, source, profiles
        self.marks = self._proven(_NUMBERS, _DECIMAL_PROOF)
        self.orders = self._proven(_DATES, _ORDER_PROOF)

    def _proven(self, allowed: set[str], proofs: dict[str, str]) -> set[str]:
        columns = [
            set(profile.shapes) for profile in self.profiles.values() if set(profile.shapes) <= allowed
        ]
        return {proofs[shape] for shapes in columns for shape in shapes & set(proofs)}

    def reading(self, name: str) -> Reading:
        shapes = set((profile := self.profiles[name]).shapes)
        if target := self.request.target(name):
            return self._stored(name, target)
        if not shapes:
            return Reading()
        if shapes <= _DATES:
            return self._date(name)
        if shapes == {"boolean"}:
            return _cast(profile, "BOOLEAN")
        if shapes <= _NUMBERS and not self._holds_codes(name):
            return self._number(name, "DOUBLE" if shapes & _FRACTIONS else "BIGINT")
        if "with_symbol" in shapes and shapes <= {*_NUMBERS, "with_symbol"}:
            return self._keep_text(name, f"{shown(profile.earliest({'with_symbol'}))} is no plain number")
        for sort, fitting in (("numbers", _NUMBERS), ("dates", _DATES)):
            odd = shapes - fitting
            if odd and "leading_zero" not in odd and profile.total(shapes & fitting) > profile.total(odd):
                return self._keep_text(name, f"among its {sort} stands {shown(profile.earliest(odd))}")
        return Reading()

    def _stored(self, name: str, target: str) -> Reading:
        shapes = set((profile := self.profiles[name]).shapes)
        if odd := shapes - (_DATES if family(target) == "date" else {*_NUMBERS, "boolean"}):
            raise misfit(self.source, name, target, profile.earliest(odd), profile.total(odd))
        if family(target) == "date":
            return self._date(name)
        if shapes == {"boolean"}:
            return _cast(profile, "BOOLEAN")
        # Digits stay text on their way to an exact type, as a float would round them.
        exact = "BIGINT" if shapes <= {"integer"} else "VARCHAR"
        return self._number(name, "DOUBLE" if family(target) == "float" else exact)

    def _holds_codes(self, name: str) -> bool:
        shapes = set((profile := self.profiles[name]).shapes)
        if not shapes & _FRACTIONS:
            return bool(shapes & {"long_digits", "bare_exponent"})
        if "versions" not in profile.traits or name.casefold() in self.request.spellings:
            return False
        if twins := self.session.rows("readers/versions", relation=self.source.relation, column=name):
            self._keep_text(name, f"it has both {twins[0][0]} and {twins[0][0]}0, as codes do")
        return bool(twins)

    def _number(self, name: str, kind: str) -> Reading:
        shapes = set((profile := self.profiles[name]).shapes)
        given = self.request.options.decimal
        own = {_DECIMAL_PROOF[shape] for shape in shapes & set(_DECIMAL_PROOF)}
        if len(own) > 1 or (given and own - {given}):
            odd = {shape for shape in shapes if _DECIMAL_PROOF.get(shape) not in (None, given or ".")}
            rule = f"the decimal mark is {given or '.'!r}"
            if name.casefold() in self.request.spellings:
                raise self._conflict(name, odd, rule)
            return self._keep_text(name, f"it has {shown(profile.earliest(odd))}, but {rule}")
        expects_commas = given or self.source.semicolons or self.request.target(name)
        if own == {","} and "." in self.marks and not expects_commas:
            return self._keep_text(name, "it has commas, and the other columns have decimal points")
        mark = given or _only(own) or _only(self.marks) or self.request.fallback.decimal
        if mark is None and shapes & _DECIMAL_OPEN:
            if self.source.semicolons or "comma_or_thousands" in shapes:
                choices = f"{option('decimal', '.')} or {option('decimal', ',')}"
                raise self._ambiguous(name, _DECIMAL_OPEN, "a decimal mark or a thousands separator", choices)
            self.marks = self.marks or {"."}
        plain = shapes <= _PLAIN_NUMBERS and (mark != "," or "point_or_thousands" not in shapes)
        return _cast(profile, kind) if plain and kind != "VARCHAR" else Reading("number", kind, mark or ".")

    def _date(self, name: str) -> Reading:
        shapes = set((profile := self.profiles[name]).shapes)
        kind = "TIMESTAMP" if "time" in profile.traits else "DATE"
        kind += " WITH TIME ZONE" if "zone" in profile.traits else ""
        if shapes <= _ISO_DATES:
            return _cast(profile, kind)
        given = self.request.options.date_order
        own = {_ORDER_PROOF[shape] for shape in shapes & set(_ORDER_PROOF)}
        if given == "ymd" or (not given and self.request.fallback.date_order == "ymd"):
            return self._year_first(name, kind)
        if "year_first" in shapes:
            return self._keep_text(name, f"its dates would need {option('date_order', 'ymd')}")
        if len(own) > 1 or (given and own - {given}):
            order = given or _ORDER_PROOF[min(_ORDER_PROOF, key=lambda shape: profile.shapes[shape].position)]
            odd = {shape for shape in shapes if _ORDER_PROOF.get(shape) not in (None, order)}
            raise self._conflict(name, odd, f"{option_name('date_order')} is {order!r}")
        chosen = given or _only(own) or _only(self.orders) or self.request.fallback.date_order
        if chosen is None and shapes & _ORDER_OPEN:
            choices = f"{option('date_order', 'dmy')}, 'mdy' or 'ymd'"
            raise self._ambiguous(name, _ORDER_OPEN, "the day or the month first", choices)
        return Reading("date", kind, chosen or "dmy")

    def _year_first(self, name: str, kind: str) -> Reading:
        for (value,) in self.session.rows("readers/not_year_first", source=self.source, column=name):
            advice = f"Give {option('date_order', 'dmy')} or 'mdy'."
            raise self._refusal(name, value, f"does not start with a year. {advice}")
        return Reading("date", kind, "ymd")

    def _keep_text(self, name: str, reason: str) -> Reading:
        self.request.notes.append(f"The column {name!r} was read as text: {reason}.")
        return Reading()

    def _conflict(self, name: str, odd: set[str], rule: str) -> DataError:
        count = counted(self.profiles[name].total(odd), "such value")
        problem = f"does not fit: {rule} ({count}). Write the whole column in one way."
        return self._refusal(name, self.profiles[name].earliest(odd), problem)

    def _ambiguous(self, name: str, shapes: set[str], what: str, options: str) -> DataError:
        value = self.profiles[name].earliest(shapes & set(self.profiles[name].shapes))
        return self._refusal(name, value, f"is ambiguous: it may have {what}. Give {options}.")

    def _refusal(self, name: str, value: str, problem: str) -> DataError:
        place = f"in the column {name!r}" + (f" on {line}" if (line := self.source.locate(value)) else "")
        return DataError(f"The value {shown(value)} {place} of {self.source.name} {problem}")
