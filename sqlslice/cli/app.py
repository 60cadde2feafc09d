"""Registers the commands, and turns every ending into an exit status."""

import atexit
import functools
import gc
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from sqlslice.cli import loop, reading, searching
from sqlslice.cli.groups import with_groups
from sqlslice.cli.output import tell
from sqlslice.errors import SqlsliceError

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141

COMMANDS: list[Callable[..., None]] = [
    searching.demo,
    searching.find,
    searching.update,
    reading.show,
    reading.history,
    reading.diff,
    reading.check,
    reading.report,
    reading.sql,
    loop.loop,
    loop.dashboard,
]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if arguments is None:
        _shorten_the_start()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        return _app(arguments)(arguments or ["--help"], prog_name="sqlslice", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "sqlslice")
        message = f"{getattr(error, 'format_message', error.__str__)()} (See '{command} --help'.)"
    except (SqlsliceError, OSError) as error:
        message = str(error)
    tell(f"Error: {_without_passwords(message, arguments)}")
    return BAD_INPUT


def _shorten_the_start() -> None:
    """Settings for a process that is sqlslice's alone."""
    # Typer parses with pydantic, which would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports make many objects and no garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _app(arguments: list[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_sqlslice)
    # Building the options of the other commands would only delay the start.
    named = [command for command in COMMANDS if [command.__name__] == arguments[:1]]
    for command in named or COMMANDS:
        app.command()(_flushing(with_groups(command)))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"sqlslice {version('sqlslice')}")
        raise typer.Exit


def _sqlslice(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find the slices of a table that a model fails on. Start with `sqlslice demo`."""


def _flushing(command: Callable[..., None]) -> Callable[..., None]:
    """Typer would end a broken pipe with status 1, which here means a failed check."""

    @functools.wraps(command)
    def run(**values: Any) -> None:
        try:
            try:
                command(**values)
            finally:
                sys.stdout.flush()
        except OSError as error:
            _discard_unwritten_output()
            if isinstance(error, BrokenPipeError):
                raise typer.Exit(BROKEN_PIPE) from None
            raise

    return run


def _discard_unwritten_output() -> None:
    """Otherwise Python tries again as it exits, and complains."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _without_passwords(message: str, arguments: list[str]) -> str:
    """A URL in the wrong place is quoted back as typed, or as a path. Spark's has its token after a `;`."""
    for url in (found[0] for argument in arguments if (found := re.search(r"://.*", argument, re.DOTALL))):
        from sqlslice.readers import without_password

        for spelling in (url, repr(url)[1:-1], url.replace("//", "/")):
            message = message.replace(spelling, without_password(url).partition(";")[0])
    return message
