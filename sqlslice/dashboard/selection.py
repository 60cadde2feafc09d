"""The slice that a tab explores. It is kept in the tab's address, so links and the Back button work."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from sqlslice.errors import OptionError

_FIELDS = ("description", "where", "feature")


class Selection(NamedTuple):
    predicates: tuple[dict[str, str], ...] = ()  # `feature` is empty if it is not known
    kind: str = ""  # the audit's question whose error is shown, if any
    name: str = ""  # of a kept slice

    @classmethod
    def of_address(cls, address: str | None) -> "Selection":
        try:
            kind, name, *parts = json.loads(unquote((address or "").partition("?")[2]) or '["", ""]')
            predicates = tuple(dict(zip(_FIELDS, map(str, part), strict=True)) for part in parts)
        except (ValueError, TypeError, RecursionError):
            raise OptionError("This address names no slice. Open one from the findings.") from None
        return cls(predicates, str(kind), str(name))

    @property
    def address(self) -> str:
        parts = ([predicate[name] for name in _FIELDS] for predicate in self.predicates)
        return f"#explore?{quote(json.dumps([self.kind, self.name, *parts]))}"

    @property
    def where(self) -> str:
        return " AND ".join(predicate["where"] for predicate in self.predicates) or "true"

    def narrowed(self, predicates: Iterable[Mapping[str, Any]]) -> "Selection":
        added = ({name: predicate[name] for name in _FIELDS} for predicate in predicates)
        return Selection(
            (*self.predicates, *(each for each in added if each not in self.predicates)), self.kind
        )
