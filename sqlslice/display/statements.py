"""SQL for a person to copy."""

import re

from sqlslice.execution.templates import literal

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
_ROW = "sqlslice_data"


def select_statement(relation: str, where: str) -> str:
    """A statement that returns a slice's rows. It has only characters that survive a page and a clipboard."""
    condition = printable(where)
    alias = f" AS {_ROW}" if f"struct_extract({_ROW}," in condition else ""
    return f"SELECT * FROM {relation}{alias} WHERE {condition};"


def printable(sql: str) -> str:
    sql = _QUOTED.sub(_spelled_out, sql)
    # A line break before a bracket is only there to end a comment.
    return sql if "--" in _QUOTED.sub("", sql) else sql.replace("\n)", ")")


def _spelled_out(found: re.Match[str]) -> str:
    quoted, quote = found[0], found[0][0]
    if quoted.isprintable():
        return quoted
    value = quoted[1:-1].replace(2 * quote, quote)
    odd = "".join(character for character in set(value) if not character.isprintable())
    pieces = filter(None, re.split(f"([{odd}])", value))
    parts = [literal(piece) if piece.isprintable() else f"chr({ord(piece)})" for piece in pieces]
    text = " || ".join(parts)
    # A name cannot be spelled with escapes, but the row is a struct with a field of that name.
    return f"({text})" if quote == "'" else f"struct_extract({_ROW}, {text})"
