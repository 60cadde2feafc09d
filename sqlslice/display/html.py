"""Renders the HTML templates, in which every value is escaped."""

from functools import cache

import jinja2
from markupsafe import Markup

from sqlslice.display import audit, figures, slices, text
from sqlslice.display.direction import runs
from sqlslice.errors import counted


def words(value: object) -> Markup:
    """Text that holds users' names and values."""
    parts = (Markup("<bdi>{}</bdi>").format(part) if rtl else part for part, rtl in runs(text.visible(value)))
    return Markup('<span class="text">{}</span>').format(Markup().join(parts))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sqlslice.display"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (words, text.visible, text.count, counted, text.number, text.times, text.share, text.chance)
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(
        audit_headline=audit.headline,
        error_title=figures.error_title,
        overall_line=audit.overall_line,
        sections=audit.sections,
        headline=slices.headline,
        by_confidence=slices.by_confidence,
        lift_legend=slices.LIFT_LEGEND,
        without_legend=slices.WITHOUT_LEGEND,
        unconfirmed=slices.UNCONFIRMED,
    )
    return environment


def render_html(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html").render(values)
