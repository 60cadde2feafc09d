"""The options that several commands take."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path

from benchmarks.harness.child import GB, MACHINE_BYTES, Limits


class Parser(argparse.ArgumentParser):
    def __init__(self, description: str | None) -> None:
        super().__init__(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)

    def option(self, flag: str, default: object, text: str, **details: object) -> None:
        shown = " ".join(map(str, default)) if isinstance(default, list) else default
        self.add_argument(flag, default=default, help=f"{text} (default: {shown})", **details)

    def choice(self, flag: str, choices: Collection[str], text: str, without: Collection[str] = ()) -> None:
        default = [name for name in choices if name not in without]
        self.option(flag, default, text, nargs="*", choices=list(choices), metavar="NAME")

    def sizes(self, flag: str, default: list[int], text: str) -> None:
        self.option(flag, default, text, nargs="+", type=int, metavar="N")

    def data(self) -> None:
        self.add_argument("--data", type=_absolute, required=True, help="the folder with coded/ and scored/")

    def peer_python(self) -> None:
        self.option(
            "--peer-python", sys.executable, "the interpreter that has the peers", type=_absolute_text
        )

    def limits(self, seconds: float) -> None:
        self.option("--timeout", seconds, "seconds that a child process may take", type=float)
        self.option("--memory", int(0.85 * MACHINE_BYTES / GB), "GB that a child process may use", type=float)


def limits_of(args: argparse.Namespace) -> Limits:
    return Limits(args.timeout, args.memory)


def _absolute(path: str) -> Path:
    """Children run in the checkout. Links stay, or a virtual environment's interpreter would leave it."""
    return Path(path).absolute()


def _absolute_text(path: str) -> str:
    return str(_absolute(path))
