"""The rolling window: which rows have expired, and which part of the log goes with them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlslice.execution.session import Session
from sqlslice.execution.templates import identifier, literal
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.engine import Engine
from sqlslice.storage.ids import key_of


class Window(NamedTuple):
    """In DuckDB's SQL: the time of the newest row, and the latest time that has expired."""

    end: str
    cutoff: str


def find_window(
    engine: Engine, dataset: Dataset, parts: Mapping[str, str], delete_where: str | None
) -> Window:
    """The window once the parts of a change are applied. Without any row, both of its times are NULL."""
    time, stored = str(dataset.options.time), engine.stored
    if delete_where:
        stored = engine.where(stored, dataset.types, f"{delete_where} IS NOT TRUE")
    [(newest,)] = engine.fetch(
        "changes/newest",
        time=engine.column(time),
        key=list(map(engine.column, key_of(dataset.options))),
        stored=stored,
        leaving=[parts[name] for name in ("delete", "upsert") if name in parts],
        arriving=[parts[name] for name in ("insert", "upsert") if name in parts],
    )
    end = f"CAST({'NULL' if newest is None else literal(str(newest))} AS {dataset.types[time]})"
    return Window(end, f"({end} - INTERVAL {literal(str(dataset.options.window))})")


def without_expired(
    engine: Engine, dataset: Dataset, parts: Mapping[str, str], delete_where: str | None, window: Window
) -> dict[str, str]:
    """The parts of a change that also deletes the expired rows, and adds none of them."""
    expired = f"coalesce({identifier(str(dataset.options.time))} <= {window.cutoff}, false)"
    leaving = f"{delete_where} OR {expired}" if delete_where else expired
    changed = {"matching": engine.keep(engine.where(engine.stored, dataset.types, leaving))}
    for name in ("insert", "upsert"):
        if name in parts:
            changed[name] = engine.where(parts[name], dataset.types, f"NOT {expired}")
    if "upsert" in parts:  # a row may be replaced by one that has expired
        changed["replaced"] = parts["upsert"]
    return {**parts, **changed}


def trim_log(session: Session, logs: Sequence[str], run_id: int, window: Window) -> None:
    """Drop the log up to the last run whose rows have all expired."""
    session.run("changes/trim_log", tables=logs, run_id=run_id, window=window)
