"""Writes a page to the user's path, unless that would destroy something else."""

import os
from collections.abc import Callable
from pathlib import Path

from sqlslice.database import Database
from sqlslice.errors import OptionError


def write_page(path: str | os.PathLike[str], render: Callable[[], str], db: Database | None) -> Path:
    target = Path(path)
    try:
        target = target.expanduser()
        if db:
            _refuse_databases(db, target)
        _refuse_other_files(target)
        target.write_text(render(), encoding="utf-8")
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise OptionError(
            f"The report cannot be written to {path}: {reason}. Choose another path."
        ) from error
    return target


def _refuse_other_files(target: Path) -> None:
    """Judged by name: merely opening a database's file would drop this process's lock on it."""
    if (
        target.is_file()
        and target.stat().st_size
        and target.resolve().suffix.lower() not in (".html", ".htm")
    ):
        raise OptionError(
            f"{target} exists and is not an HTML file, so the report will not replace it. "
            "Choose a name that ends in .html."
        )


def _refuse_databases(db: Database, target: Path) -> None:
    for _, file in db.session.rows("readers/databases"):
        is_log = target.resolve() == Path(f"{file}.wal").resolve()
        if is_log or (target.exists() and Path(file).exists() and target.samefile(file)):
            raise OptionError(f"{target} is the database itself. Choose another path for the report.")
