"""What the page shows: aggregates, read from the database after each step."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sqlslice.database import Database
from sqlslice.errors import DataError, OptionError
from sqlslice.loop import Loop
from sqlslice.result import Result
from sqlslice.tailoring import Purchase


@dataclass(frozen=True)
class Search:
    """The search on display."""

    result: Result | None = None
    options: dict[str, Any] = field(default_factory=dict)
    wanted: dict[str, int] | None = None  # None if there is no purchase to make

    @property
    def id(self) -> str:
        return fingerprint(self.result and (self.result.run_id, self.result.slices.rows()), self.options)

    @property
    def cells(self) -> dict[str, str]:
        """The condition of each quota, by the id of its box on the page."""
        return {fingerprint(self.result and self.result.run_id, where): where for where in self.wanted or ()}


@dataclass(frozen=True)
class LoopState:
    """How far a loop has come."""

    rounds: pl.DataFrame
    slices: pl.DataFrame
    purchases: pl.DataFrame
    gains: pl.DataFrame
    next_step: str
    spent: float
    spending_limit: float | None
    etag: str  # a hash of the round, quotas, prices and spending limit
    cache: dict[str, Any]  # the preview and the simulation for this ETag
    purchase: Purchase | None  # the one that the next model will learn from


@dataclass(frozen=True)
class History:
    runs: pl.DataFrame
    slices: pl.DataFrame


@dataclass(frozen=True)
class Snapshot:
    search: Search = field(default_factory=Search)
    progress: LoopState | None = None
    history: History | None = None
    version: str = ""  # of the progress or history

    @property
    def loop_progress(self) -> LoopState:
        """For the steps that only a task has."""
        assert self.progress is not None
        return self.progress


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:16]


def read_loop(loop: Loop) -> Snapshot:
    rounds, etag, next_step = loop.rounds(), etag_of(loop), loop.next_step
    cache = {name: json.loads(text) for name, text in loop.db.session.rows("dashboard/read_cache", etag=etag)}
    purchase = loop.purchase(len(rounds)) if next_step == "train" and len(rounds) else None
    progress = LoopState(
        rounds,
        loop.slices(),
        loop.purchases(),
        loop.gains(),
        next_step,
        loop.spent,
        loop.spending_limit,
        etag,
        cache,
        purchase,
    )
    options = loop.task.search
    if rounds["run_id"].count():
        options = vars(loop.db.dataset().last_search)
    search = Search(options=options)
    if len(rounds) and (run_id := rounds["run_id"][-1]):
        search = Search(loop.db.result(run_id), options, open_quotas(loop))
    return Snapshot(search, progress, version=fingerprint(etag, next_step, rounds["run_id"].to_list(), cache))


def read_database(db: Database) -> Snapshot:
    runs = db.history()
    search = Search(db.result() if len(runs) else None, vars(db.dataset().last_search))
    history = History(runs, db.table("top_slices"))
    return Snapshot(search, history=history, version=fingerprint(runs.tail(1).rows(), db.dataset().load_id))


def open_quotas(loop: Loop) -> dict[str, int] | None:
    """The quotas of the next purchase, if there is one. Planning them fails if a source cannot be read."""
    with suppress(DataError, OptionError):  # the preview fails in the same way, and shows the message
        return loop.quotas() if loop.next_step == "buy" else None
    return None


def etag_of(loop: Loop) -> str:
    prices = [(priced.name, priced.cost, priced.filterable) for priced in loop.task.sources]
    return fingerprint(loop.round, open_quotas(loop), prices, loop.spending_limit, loop.task.keep)
