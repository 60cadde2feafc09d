"""Statements are rendered from the templates in sql/, and users' text is quoted here."""

from functools import cache
from pathlib import Path

import jinja2


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    quoted = "'" + text.replace("'", "''") + "'"
    # A statement cannot hold a NUL character.
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else quoted


@cache
def _environment() -> jinja2.Environment:
    package = Path(__file__).parents[1]
    environment = jinja2.Environment(
        # A wheel has sql/ inside the package, and a clone has it beside the package.
        loader=jinja2.FileSystemLoader([package / "sql", package.parent / "sql"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(identifier=identifier, literal=literal)
    return environment


def render(step: str, /, **values: object) -> str:
    """The statement in sql/<step>.sql. The filters `identifier` and `literal` quote users' text."""
    return _environment().get_template(f"{step}.sql").render(values)
