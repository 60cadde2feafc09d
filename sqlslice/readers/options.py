"""The options that say what to read, and settle what a file leaves open."""

import io
from dataclasses import dataclass

from sqlslice.errors import OptionError

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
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
            if name != "header_line" and value is not None and not (isinstance(value, str) and value):
                raise OptionError(f"{name} is {value!r}; expected text that is not empty.")
        if self.table and self.query:
            raise OptionError("Both table and query were given; give one of them.")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise OptionError(f"{name} is {value!r}; expected {' or '.join(map(repr, choices))}.")
        if self.header_line is not None and (type(self.header_line) is not int or self.header_line < 1):
            raise OptionError(f"header_line is {self.header_line!r}; expected a line number, from 1.")
        if self.separator:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.encoding:
            _check_encoding(self.encoding)

    @property
    def selects(self) -> bool:
        """Whether the rows are a database's."""
        return bool(self.table or self.query)


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n\0':
        raise OptionError(f"separator is {given!r}; expected one character, such as ';', or 'tab'.")
    return separator


def _check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        raise OptionError(f"encoding is {encoding!r}; expected a name such as 'utf-8' or 'cp1252'.") from None
