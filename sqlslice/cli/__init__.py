"""The command line: a thin mirror of the library. Engines are imported only once a command runs."""

from sqlslice.cli.app import main

__all__ = ["main"]
