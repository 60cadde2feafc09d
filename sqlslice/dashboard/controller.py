"""What a person can do on the page. Each action is a job for the worker, and ends with a new snapshot."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlslice.auditing.questions import questions_for
from sqlslice.dashboard.attached_file import AttachedFile
from sqlslice.dashboard.controls import CONTROLS, read_controls
from sqlslice.dashboard.selection import Selection
from sqlslice.dashboard.snapshot import (
    AUDIT,
    SEARCH,
    Search,
    Snapshot,
    fingerprint,
    read_history,
    worded_audit,
    worded_search,
)
from sqlslice.dashboard.worker import Job, Worker
from sqlslice.display.audit import KINDS
from sqlslice.display.figures import error_title
from sqlslice.display.statements import printable
from sqlslice.errors import DatabaseError, OptionError, SqlsliceError, option_name
from sqlslice.report.explorer import Explorer, table_name
from sqlslice.report.stored import explorer_of
from sqlslice.storage.conditions import quoted_condition
from sqlslice.storage.dataset import Dataset


def _questions(dataset: Dataset) -> dict[str, str]:
    kinds = {kind: KINDS[kind] for kind in questions_for(dataset.loss)}
    if len(kinds) == 1 or dataset.location:
        return {SEARCH: "Search"}
    return {AUDIT: "Audit: every question", **kinds, SEARCH: f"Search by {error_title(dataset.loss).lower()}"}


class Controller:
    """The actions on any sqlslice database. Only `save`, `keep` and `remove` write to it."""

    writes = False  # whether reading and searching need the file open for writing

    def __init__(self, file: AttachedFile, data: object = None) -> None:
        """`data` is what has just been loaded, if anything. It is searched at once."""
        self.file, self.data, self.snapshot = file, data, Snapshot()
        self.questions: dict[str, str] = {}  # with their titles
        self._explorer: Explorer | None = None
        self.is_stale = False  # whether all of the snapshot but its search is out of date
        self._needs_reading = False  # a reading is due, or has failed
        self._take_snapshot()
        file.detach()
        self.worker = Worker(file)
        self.first_search = None if data is None else self.ask(AUDIT if AUDIT in self.questions else SEARCH)

    @property
    def explorer(self) -> Explorer:
        """For the worker's jobs."""
        if self._explorer is None:
            self._explorer = explorer_of(self.file.reader, None if self.file.path else table_name(self.data))
        return self._explorer

    @property
    def columns(self) -> list[str]:
        """What a slice can be broken down by, once one has been looked at."""
        return explorer.names if (explorer := self._explorer) else []

    def reload(self, retry: bool = False) -> Job | None:
        """Read what another program has written. With `retry`, also what could not be read before."""
        if not (self.file.poll_changed() or (retry and self._needs_reading)):
            return None
        self._needs_reading = True
        return self._do("Reading the database", lambda: None)

    def search(self, typed: dict[str, Any]) -> Job:
        """An empty control takes its default."""

        def work() -> None:
            others = {name: value for name, value in self._options().items() if name not in CONTROLS}
            search = self._search(others | read_controls(typed))
            self.snapshot, self.is_stale = replace(self.snapshot, search=search), self.writes

        return self.worker.submit("Finding slices", work, self.writes)

    def ask(self, question: str) -> Job:
        """Each question starts with its own options. Those of an audit share one."""

        def work() -> None:
            shown = self.snapshot.search
            if question == SEARCH:
                options = vars(self.file.reader.dataset().last_search)
                result = (self.snapshot.history and self.snapshot.history.latest) or self.file.reader.find(
                    **options
                )
                search = worded_search(self.explorer, result, options)
            else:
                audit, options = (
                    (shown.audit, shown.options) if shown.audit else (self.file.reader.audit(), {})
                )
                search = worded_audit(self.explorer, audit, question, options)
            self.snapshot = replace(self.snapshot, search=search)

        return self.worker.submit("Finding slices", work)

    def look(self, title: str, address: str | None, draw: Callable[..., Any], *values: Any) -> Job:
        """Call `draw` with this controller, the slice that an address names, its loss, and the values."""

        def work() -> Any:
            chosen = Selection.of_address(address)
            if not self.explorer.has_rows:
                raise DatabaseError("The rows are in Spark, and the dashboard does not bring them here.")
            for predicate in chosen.predicates:  # a link may come from anywhere
                self._quoted(predicate["where"])
            return draw(self, chosen, self.explorer.asking(chosen.kind), *values)

        return self.worker.submit(title, work)

    def edit(self, address: str | None, typed: list[str | None]) -> Job:
        """Gives the address of the slice with the typed conditions."""

        def work() -> str:
            chosen = Selection.of_address(address)
            known = {printable(predicate["where"]): predicate for predicate in chosen.predicates}
            texts = filter(None, (str(text or "").strip() for text in typed))
            return chosen._replace(
                predicates=tuple(known.get(text) or self._predicate(text) for text in texts)
            ).address

        return self.worker.submit("Reading the conditions", work)

    def keep(self, address: str | None, name: str | None) -> Job:
        def step() -> None:
            chosen, given = Selection.of_address(address), str(name or "").strip()
            if given != chosen.name and given in (row["name"] for row in read_history(self.file.reader).kept):
                raise OptionError(
                    f"Another kept slice is named {given!r}. Choose another name, or remove that."
                )
            self.file.writer.keep(given, chosen.where)

        return self._do("Keeping the slice", step, writes=True)

    def remove(self, name: str) -> Job:
        return self._do("Removing the slice", lambda: self.file.writer.keep(name, remove=True), writes=True)

    def save(self, search_id: str) -> Job:
        """Store the search on display as a run, which later updates repeat."""

        def step() -> None:
            if (search := self.snapshot.search).id != search_id:
                raise OptionError(
                    "The search has changed meanwhile, so nothing was saved. Check the new one."
                )
            self.file.writer.find(**search.options)

        return self._do("Saving", step, writes=True)

    def refresh(self) -> Job | None:
        """Refresh the rest of the snapshot after a stored search, which updates only the list."""
        if not self.is_stale:
            return None
        self.is_stale, self._needs_reading = False, True
        return self._do("Measuring slices", lambda: None)

    def _do(self, title: str, step: Callable[[], object], writes: bool = False) -> Job:
        def work() -> None:
            try:
                step()
            finally:
                self._take_snapshot()

        return self.worker.submit(title, work, writes or self.writes)

    def _take_snapshot(self) -> None:
        self.file.poll_changed()
        self._needs_reading = True
        self.snapshot, self._needs_reading = self._read(), False

    def _read(self) -> Snapshot:
        """A search that was not saved stays on display until there is a new load or run."""
        db, search = self.file.reader, self.snapshot.search
        history, dataset = read_history(db), db.dataset()
        if not self.snapshot.history or history.rows_version != self.snapshot.history.rows_version:
            self._explorer, search = None, Search(options=vars(dataset.last_search))
            if history.latest:
                search = worded_search(self.explorer, history.latest, search.options)
            self.questions = _questions(dataset)
        return Snapshot(search, history=history, version=fingerprint(history.rows_version, history.kept))

    def _quoted(self, condition: str) -> str:
        try:
            return quoted_condition(self.file.reader.session, "where", condition, self.explorer.source.types)
        except SqlsliceError as error:
            raise OptionError(re.sub(f"^{option_name('where')}", "The condition", str(error))) from error

    def _predicate(self, typed: str) -> dict[str, str]:
        where = self._quoted(typed)
        where = f"({where})" if re.search(r"\bOR\b", where, re.IGNORECASE) else where
        return {"description": typed, "where": where, "feature": self.explorer.feature_in(where) or ""}

    def _options(self) -> dict[str, Any]:
        return self.snapshot.search.options

    def _search(self, options: dict[str, Any]) -> Search:
        if (question := self.snapshot.search.question) == SEARCH:
            return worded_search(self.explorer, self.file.reader.find(**options), options)
        return worded_audit(self.explorer, self.file.reader.audit(**options), question, options)
