"""Erases the values of deleted rows from the history of runs, and from the bytes of the database file."""

import re
import shutil
from pathlib import Path
from typing import Any

from sqlslice.errors import DatabaseError, SqlsliceError
from sqlslice.execution.session import Session
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.stored_dataset import StoredDataset
from sqlslice.storage.table import Table

# A quoted name, which is passed over, a text, or a number.
_CONSTANT = re.compile(r""""[^"]*"|'((?:[^']|'')*)'|(?<![\w.])(-?\d[\d.]*(?:e[-+]?\d+)?)""")
_ORDERING = re.compile(r"<(?!>)|(?<!<)>|BETWEEN")
_COPY = "sqlslice_copy"


def erase_deleted(session: Session, dataset: Dataset, table: Table[Any], stored: StoredDataset) -> None:
    """Categories, borders and stored sums may all stem from deleted rows, so they are made anew."""
    rows = table.rows(dataset)
    dataset.check_errors(rows, whole_table=False)
    dataset.refit(rows)
    dataset.load_id, dataset.recorded_predicates = dataset.load_id + 1, None
    stored.write(dataset)
    _redact_history(session, dataset)
    table.erase_deleted(dataset)
    stored.write(dataset)  # with the new folders of rows in Spark


def _redact_history(session: Session, dataset: Dataset) -> None:
    """Blank the listed slices that name a value which only deleted rows had.

    A border need not be any row's value, so it goes only if the log shows that it was a deleted row's.
    """

    def conditions(table: str) -> dict[str, list[str]]:
        return dict(session.rows("changes/conditions", table=table))

    current, expressions = conditions("predicates"), {f.name: f.column.sql for f in dataset.features}
    blanked: list[str] = []
    for feature, listed in conditions("contributions").items():
        missing = unlisted = _constants(*listed) - _constants(*current.get(feature, []))
        deleted = set() if feature in expressions else unlisted
        if unlisted and feature in expressions and not dataset.location:
            found = session.rows("changes/missing_values", constants=unlisted, column=expressions[feature])
            missing, deleted = {value for value, _ in found}, {value for value, logged in found if logged}
        blanked += [
            condition
            for condition in listed
            if _constants(condition)
            & (deleted if _ORDERING.search(_CONSTANT.sub("", condition)) else missing)
        ]
    emptied = [name for (name,) in session.rows("tracking/emptied")]
    session.run("changes/redact_history", conditions=blanked, emptied=emptied, load_id=dataset.load_id)


def file_to_rewrite(session: Session, own_connections: int) -> Path | None:
    """The database's file, if it has one. It is refused while any other connection has it open."""
    path = session.file()
    if path and session.rows("execution/select", relation="duckdb_connection_count()") != [
        (own_connections,)
    ]:
        raise DatabaseError(
            f"forget replaces {path} by a clean copy, but another connection has it open. Close that "
            "one, and pass the file's path to connect."
        )
    return path


def rewrite_file(session: Session, path: Path) -> None:
    """Replace the file by a copy of its live data, as DuckDB leaves deleted values in free blocks.

    The session holds the locks of both files throughout. Afterwards it can only be closed.
    """
    copy = path.with_name(f"{path.name}.rewrite")
    copies = copy, copy.with_name(f"{copy.name}.wal")
    [(catalog, version)] = session.rows("changes/storage_version")
    try:
        for each in copies:  # of a process that was killed
            each.unlink(missing_ok=True)
        session.run("changes/attach_copy", path=f"duckdb:{copy}", copy=_COPY, version=version)
        shutil.copymode(path, copy)
        session.run("changes/copy_database", catalog=catalog, copy=_COPY)
        copy.replace(path)
    except (SqlsliceError, OSError) as error:
        raise DatabaseError(
            f"The log is empty, but {path} could not be rewritten, so its free space may still hold deleted "
            f"values. Remove the cause and run forget again: {error}"
        ) from error
    finally:
        for each in copies:
            each.unlink(missing_ok=True)


def _constants(*conditions: str) -> set[str]:
    found = (match for condition in conditions for match in _CONSTANT.findall(condition))
    return {text.replace("''", "'") or number for text, number in found} - {""}
