"""The options that say what to read, and settle what a file leaves open."""

import io
import re
from dataclasses import dataclass

from sqlslice.errors import OptionError, option, option_name

_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_CHOICES = {"decimal": (".", ","), "date_order": ("dmy", "mdy", "ymd")}


@dataclass(frozen=True)
class ReadOptions:
    """What settles how data is read. An option that does not concern the kind of data is not used."""

    table: str | None = None
    query: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header_line: int | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if type(self.sheet) is int:
            object.__setattr__(self, "sheet", str(self.sheet))
        for name, value in vars(self).items():
            if value is not None and (expected := _expected(name, value)):
                raise OptionError(f"{option_name(name)} is {value!r}; expected {expected}.")
        if self.table and self.query:
            raise OptionError(f"Both {option('table')} and {option('query')} were given; give one of them.")
        if self.separator:
            object.__setattr__(self, "separator", _SEPARATORS.get(self.separator.lower(), self.separator))

    @property
    def selection(self) -> str:
        """What is selected from a database, in words; empty for other data."""
        return f"the table {self.table!r}" if self.table else "the query" if self.query else ""

    @property
    def table_parts(self) -> list[str]:
        """The names between the dots of `table`, without their SQL quotes."""
        parts = re.findall(r'"((?:[^"]|"")+)"|([^.]+)', self.table or "")
        return [quoted.replace('""', '"') or bare for quoted, bare in parts]


def _expected(name: str, value: object) -> str | None:
    """What the option should be, if this value will not do."""
    if name == "header_line":
        return None if type(value) is int and value >= 1 else "a line number, from 1"
    if not (isinstance(value, str) and value):
        return "text that is not empty"
    if name == "separator" and value.lower() not in _SEPARATORS and (len(value) > 1 or value in '"\r\n\0'):
        return "one character, such as ';', or 'tab'"
    try:
        io.TextIOWrapper(io.BytesIO(), value if name == "encoding" else "utf-8")
    except (LookupError, ValueError):
        return "a name such as 'utf-8' or 'cp1252'"
    return None if value in _CHOICES.get(name, [value]) else " or ".join(map(repr, _CHOICES[name]))
