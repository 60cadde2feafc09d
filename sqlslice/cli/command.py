"""Commands that take whole groups of options."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import click
from click.core import ParameterSource


class Group(dict[str, Any]):
    """A subclass lists options that belong together. An instance holds those that the user gave."""

    title: ClassVar[str]
    options: ClassVar[tuple[click.Option, ...]]


class Command(click.Command):
    """Each parameter of the function that is annotated with a Group brings a section of options."""

    allow_extra_args = True  # so that `invoke` can refuse them with advice

    def __init__(self, name: str, callback: Callable[..., None], **settings: Any) -> None:
        super().__init__(name, callback=callback, short_help=callback.__doc__, **settings)
        annotations = inspect.get_annotations(callback)
        self._groups = {name: kind for name, kind in annotations.items() if kind in Group.__subclasses__()}
        self._grouped = [option for group in self._groups.values() for option in group.options]
        self.params += self._grouped

    def invoke(self, ctx: click.Context) -> None:
        if ctx.args:
            ctx.fail(
                f"Got the extra argument {ctx.args[0]!r}. Put quotes around a glob or a query, "
                "commas between the items of a list, and an option's name before its value."
            )
        for parameter, group in self._groups.items():
            values = {str(option.name): ctx.params.pop(str(option.name)) for option in group.options}
            given = [name for name in values if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE]
            ctx.params[parameter] = group({name: values[name] for name in given})
        super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        own = [p for p in self.get_params(ctx) if isinstance(p, click.Option) and p not in self._grouped]
        sections = {"Options": own} | {group.title: group.options for group in self._groups.values()}
        for title, options in sections.items():
            with formatter.section(title):
                formatter.write_dl([record for option in options if (record := option.get_help_record(ctx))])
