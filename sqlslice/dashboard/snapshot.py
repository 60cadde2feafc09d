"""What the page shows: aggregates, read from the database after each step."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sqlslice.auditing import Audit
from sqlslice.database import Database
from sqlslice.display.audit import Section
from sqlslice.display.summary import audit_sections, question_sections, search_sections, summary
from sqlslice.errors import DatabaseError, DataError, OptionError
from sqlslice.loop import Loop
from sqlslice.report.explorer import Explorer
from sqlslice.result import Result
from sqlslice.tailoring import Purchase

# The questions of a page are these two, and each kind of an audit's findings.
SEARCH, AUDIT = "search", "audit"


@dataclass(frozen=True)
class Search:
    """The search on display."""

    result: Result | None = None
    options: dict[str, Any] = field(default_factory=dict)
    wanted: dict[str, int] | None = None  # None if there is no purchase to make
    question: str = SEARCH  # any other is answered by `audit`, and has no `result`
    audit: Audit | None = None
    summary: dict[str, str] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return fingerprint(self.result and self.result.run_id, self.options, self.question, self.summary)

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
    latest: Result | None  # None unless it is of the rows that are stored now
    kept: list[dict[str, str]]
    rows_version: str  # changes with each load and run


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


def read_history(db: Database) -> History:
    runs, kept = db.history(), []
    with suppress(DatabaseError):  # format version 1 has no such table
        kept = db.table("kept_slices").sort("name").to_dicts()
    version = fingerprint(runs.tail(1).rows(), db.dataset().load_id, db.dataset().rows)
    is_current = len(runs) and runs["load_id"][-1] == db.dataset().load_id
    return History(runs, db.result() if is_current else None, kept, version)


def worded_search(explorer: Explorer, result: Result, options: dict[str, Any]) -> Search:
    found = search_sections(result, explorer.loss)
    answers = summary(found, explorer.overall(result), explorer.loss)
    return Search(result, options, summary=answers, sections=found, notes=result.notes)


def worded_audit(explorer: Explorer, audit: Audit, question: str, options: dict[str, Any]) -> Search:
    """All findings, or those of one kind before any were merged."""
    found = audit_sections(audit) if question == AUDIT else question_sections(audit, question)
    answers = summary(found, audit.overall, explorer.audited, audited=question == AUDIT)
    return Search(None, options, None, question, audit, answers, found, audit.notes)


def open_quotas(loop: Loop) -> dict[str, int] | None:
    """The quotas of the next purchase, if there is one. Planning them fails if a source cannot be read."""
    with suppress(DataError, OptionError):  # the preview fails in the same way, and shows the message
        return loop.quotas() if loop.next_step == "buy" else None
    return None


def etag_of(loop: Loop) -> str:
    prices = [(priced.name, priced.cost, priced.filterable) for priced in loop.task.sources]
    return fingerprint(loop.round, open_quotas(loop), prices, loop.spending_limit, loop.task.keep)
