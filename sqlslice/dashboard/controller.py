"""What a person can do on the page. Each action is a job for the worker, and ends with a new snapshot."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlslice.dashboard.attached_file import AttachedFile
from sqlslice.dashboard.controls import CONTROLS, read_controls
from sqlslice.dashboard.snapshot import Search, Snapshot, etag_of, open_quotas, read_database, read_loop
from sqlslice.dashboard.worker import Job, Worker
from sqlslice.display.statements import select_statement
from sqlslice.errors import OptionError
from sqlslice.execution.templates import identifier
from sqlslice.loop import Loop, Task


class Controller:
    """The actions on any sqlslice database. Only `save` writes to it."""

    writes = False  # whether reading and searching need the file open for writing

    def __init__(self, file: AttachedFile, data: object = None) -> None:
        """`data` is what has just been loaded, if anything. It is searched at once."""
        self.file, self.data, self.snapshot = file, data, Snapshot()
        self.is_stale = False  # all but the search
        self._missed = False  # a reading is due, or has failed
        self._take_snapshot()
        file.detach()
        self.worker = Worker(file)
        self.first_search = None if data is None else self.search({})

    def reload(self, retry: bool = False) -> Job | None:
        """Read what another program has written. With `retry`, also what could not be read before."""
        if not (self.file.take_news() or (retry and self._missed)):
            return None
        self._missed = True
        return self._do("Reading the database", lambda: None)

    def search(self, typed: dict[str, Any]) -> Job:
        """An empty control takes its default."""

        def work() -> None:
            others = {name: value for name, value in self._options().items() if name not in CONTROLS}
            search = self._search(others | read_controls(typed))
            self.snapshot, self.is_stale = replace(self.snapshot, search=search), self.writes

        return self.worker.submit("Finding slices", work, self.writes)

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
        self.is_stale, self._missed = False, True
        return self._do("Measuring slices", lambda: None)

    def statement(self, where: str) -> str:
        return select_statement(f"{identifier(self.file.schema)}.data", where)

    def close(self) -> None:
        self.worker.stop()
        self.file.close()

    def _do(self, title: str, step: Callable[[], object], writes: bool = False) -> Job:
        def work() -> None:
            try:
                step()
            finally:
                self._take_snapshot()

        return self.worker.submit(title, work, writes or self.writes)

    def _take_snapshot(self) -> None:
        self.file.take_news()
        self._missed = True
        self.snapshot, self._missed = self._read(), False

    def _read(self) -> Snapshot:
        """A search that was not saved stays on display until there is a new run."""
        stored = read_database(self.file.reader)
        same = stored.version == self.snapshot.version
        return replace(stored, search=self.snapshot.search) if same else stored

    def _options(self) -> dict[str, Any]:
        return self.snapshot.search.options

    def _search(self, options: dict[str, Any]) -> Search:
        return Search(self.file.reader.find(**options), options)


class LoopController(Controller):
    """The actions on a loop. Its search is a step of the round, and so is stored."""

    writes = True

    def __init__(self, file: AttachedFile, task: Task, **model: Any) -> None:
        self.loop = Loop(task, file.writer, **model)
        with file.writer.writing():
            file.writer.session.run("dashboard/create_cache")
        self._previewed: str | None = None
        self._buyer: str | None = None  # the tab that made the last purchase
        super().__init__(file)

    def train(self) -> Job:
        return self._do("Training", self.loop.train)

    def want(self, cell: str, typed: str) -> Job:
        """`cell` is a key of `Search.cells`."""

        def step() -> None:
            self._take_snapshot()
            if (where := self.snapshot.search.cells.get(cell)) is None:
                raise OptionError("The slices have changed meanwhile. Enter the number in the new list.")
            if not re.fullmatch("[0-9]{1,12}", typed):
                raise OptionError(f"Rows wanted is {typed!r}; expected a whole number, or 0 to buy none.")
            if int(typed) != (self.snapshot.search.wanted or {})[where]:
                self.loop.want({where: int(typed)})

        return self._do("Saving", step)

    def preview(self, again: bool = False) -> Job | None:
        """Look at the sources: unless asked `again`, once per ETag, so a broken one is left alone."""
        progress = self.snapshot.progress
        if self.is_stale or not progress or progress.next_step != "buy":
            return None
        if not again and (self._previewed == progress.etag or "preview" in progress.cache):
            return None
        self._previewed = progress.etag

        def step() -> None:
            loop, preview = self.loop, None
            loop.recount_sources()
            try:
                seen = loop.preview()
                preview = {"shares": seen.shares.to_dicts(), "cost": seen.cost, "unmet": seen.unmet}
                preview |= {"forecast": loop.forecast().to_dicts(), "why_not": loop.why_not_buy()}
            finally:
                if (preview or {}).get("shares") != (progress.cache.get("preview") or {}).get("shares"):
                    self._write_cache("simulation", None)
                self._write_cache("preview", preview)

        return self._do("Looking at the sources", step)

    def simulate(self, strategies: list[str]) -> Job:
        return self._do(
            "Comparing", lambda: self._write_cache("simulation", self.loop.simulate(strategies).to_dicts())
        )

    def buy(self, etag: str, strategy: str, tab: str) -> Job:
        """Buy once, and only if the round, quotas and prices still have the ETag that the page showed."""

        def step() -> None:
            if self.loop.next_step == "train":
                if tab == self._buyer:  # a double click
                    return
                raise OptionError(
                    "Another tab or program has already bought this round's rows; this one bought none."
                )
            if etag != etag_of(self.loop):
                raise OptionError(
                    "The round or its quotas have changed since this page was drawn, so nothing was bought. "
                    "Check the new figures, and buy again."
                )
            purchase = self.loop.buy(strategy=strategy)
            if not purchase.draws["drawn"].sum():
                raise OptionError(" ".join(["Nothing was bought.", *purchase.notes]))
            self._buyer = tab

        return self._do("Buying", step)

    def _write_cache(self, name: str, value: object) -> None:
        with self.loop.db.writing():
            values = {"name": name, "etag": etag_of(self.loop), "value": json.dumps(value)}
            self.loop.db.session.run("dashboard/write_cache", **values)

    def _read(self) -> Snapshot:
        return read_loop(self.loop)

    def _options(self) -> dict[str, Any]:
        return self.loop.task.search

    def _search(self, options: dict[str, Any]) -> Search:
        if self.snapshot.loop_progress.next_step == "train":
            raise OptionError("The next step is to train a model. Do that in step 1, and then search.")
        result = self.loop.search(**options)
        return Search(result, self.loop.task.search | options, open_quotas(self.loop))
