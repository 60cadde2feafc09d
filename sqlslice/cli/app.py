"""Gathers the commands, and turns every ending into an exit status."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

import click

from sqlslice.cli import auditing, loop, monitoring, reading, searching
from sqlslice.cli.output import tell
from sqlslice.errors import SqlsliceError, on_command_line

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141

COMMANDS = [
    searching.demo,
    auditing.audit,
    searching.find,
    auditing.measure,
    searching.update,
    searching.forget,
    reading.show,
    reading.history,
    reading.diff,
    monitoring.changes,
    monitoring.trend,
    monitoring.keep,
    reading.check,
    reading.report,
    reading.sql,
    loop.loop,
    loop.dashboard,
]


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrderOfUse,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="sqlslice", message="%(package)s %(version)s")
def _sqlslice() -> None:
    """Find the slices of a table that a model fails on. Start with `sqlslice demo`."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if arguments is None:
        # The process is sqlslice's alone. Its imports make over 100,000 objects and no garbage, so
        # collecting them, now or at exit, would only add a tenth to a small search.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
        arguments = sys.argv[1:]
        for stream in ("stdout", "stderr"):
            if getattr(sys, stream) is None:  # closed, as by `>&-`
                setattr(sys, stream, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    try:
        _run(list(arguments) or ["--help"])
        return 0
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_unwritten_output()
        return BROKEN_PIPE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "sqlslice"
        message = f"{error.format_message()} (See '{command} --help'.)"
    except (SqlsliceError, OSError) as error:
        _discard_unwritten_output()
        message = str(error)
    tell(f"Error: {_without_passwords(message, arguments)}")
    return BAD_INPUT


def _run(arguments: list[str]) -> None:
    """Click's own `main` would end a broken pipe with status 1, which here means a failed check."""
    spelling = on_command_line.set(True)
    try:
        with _sqlslice.make_context("sqlslice", arguments) as context:
            _sqlslice.invoke(context)
    finally:
        on_command_line.reset(spelling)
        sys.stdout.flush()


def _discard_unwritten_output() -> None:
    """Otherwise Python tries again as it exits, and complains."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _without_passwords(message: str, arguments: Sequence[str]) -> str:
    """An address in the wrong place is quoted back as typed, or as a path."""
    for argument in (argument for argument in arguments if "://" in argument or "=" in argument):
        from sqlslice.readers import without_password

        address = argument.partition("=")[2] if argument.startswith("--") else argument
        # Spark's address has its token after a semicolon.
        public = without_password(address.partition(";")[0] if address.startswith("sc:") else address)
        for spelling in (
            (address, repr(address)[1:-1], address.replace("//", "/")) if public != address else ()
        ):
            message = message.replace(spelling, public)
    return message
