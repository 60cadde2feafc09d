"""What a person can do on the page. Each action is a job for the worker, and ends with a new snapshot."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from threading import Event
from typing import Any

from sqlslice.dashboard.attached_file import AttachedFile
from sqlslice.dashboard.snapshot import Search, Snapshot, etag_of, open_quotas, read_database, read_loop
from sqlslice.dashboard.worker import Worker
from sqlslice.errors import OptionError
from sqlslice.loop import Loop, Task

CONTROLS = ("alpha", "k", "max_level", "min_support")


class Controller:
    """The actions on any sqlslice database."""

    def __init__(self, file: AttachedFile) -> None:
        self.file = file
        self.snapshot = self._read()
        self.is_stale = False  # all but the search
        file.detach()
        self.worker = Worker(file)
        self._missed = False  # a reading is due, or has failed

    def reload(self) -> Event | None:
        """Read what another program has written."""
        if not (self.file.changed or self._missed):
            return None
        self._missed = True
        return self._do("Reading the database", lambda: None)

    def search(self, controls: dict[str, Any]) -> Event:
        """An empty control takes its default. The list comes first, and `refresh` reads the rest."""

        def work() -> None:
            others = {name: value for name, value in self._options().items() if name not in CONTROLS}
            search = self._search(others | {name: v for name, v in controls.items() if v is not None})
            self.snapshot, self.is_stale = replace(self.snapshot, search=search), True

        return self.worker.submit("Finding slices", work)

    def refresh(self) -> Event | None:
        """Refresh the rest of the snapshot after a search, which updates only the list."""
        if not self.is_stale:
            return None
        self.is_stale, self._missed = False, True
        return self.worker.submit(None, self._take_snapshot, asked=False)

    def close(self) -> None:
        self.worker.stop()
        self.file.close()

    def _do(self, title: str, step: Callable[[], object], asked: bool = True) -> Event:
        def work() -> None:
            try:
                step()
            finally:
                self._take_snapshot()

        return self.worker.submit(title, work, asked)

    def _take_snapshot(self) -> None:
        self.snapshot, self._missed = self._read(), False

    def _read(self) -> Snapshot:
        return read_database(self.file.db)

    def _options(self) -> dict[str, Any]:
        return self.snapshot.search.options

    def _search(self, options: dict[str, Any]) -> Search:
        return Search(self.file.db.find(**options), options)


class LoopController(Controller):
    """The actions on a loop: those on its database, and training and buying."""

    def __init__(self, file: AttachedFile, task: Task, **model: Any) -> None:
        self.loop = Loop(task, file.db, **model)
        with file.db.writing():
            file.db.session.run("dashboard/create_cache")
        self._previewed: str | None = None
        super().__init__(file)

    def train(self) -> Event:
        return self._do("Training", self.loop.train)

    def want(self, cell: str, typed: str) -> Event:
        """`cell` is a key of `Search.cells`."""

        def step() -> None:
            self._take_snapshot()
            if (where := self.snapshot.search.cells.get(cell)) is None:
                raise OptionError("The slices have changed meanwhile. Enter the number in the new list.")
            if not re.fullmatch("[0-9]{1,12}", typed):
                raise OptionError(f"Rows wanted is {typed!r}; expected a whole number, or 0 to buy none.")
            self.loop.want({where: int(typed)})

        return self._do("Saving", step)

    def preview(self, again: bool = False) -> Event | None:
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

        return self._do("Looking at the sources", step, asked=again)

    def simulate(self, strategies: list[str]) -> Event:
        return self._do(
            "Comparing", lambda: self._write_cache("simulation", self.loop.simulate(strategies).to_dicts())
        )

    def buy(self, etag: str, strategy: str) -> Event:
        """Buy once, and only if the round, quotas and prices still have the ETag that the page showed."""

        def step() -> None:
            if self.loop.next_step == "train":
                return
            if etag != etag_of(self.loop):
                raise OptionError(
                    "The round or its quotas have changed since this page was drawn, so nothing was bought. "
                    "Check the new figures, and buy again."
                )
            purchase = self.loop.buy(strategy=strategy)
            if not purchase.draws["drawn"].sum():
                raise OptionError(" ".join(["Nothing was bought.", *purchase.notes]))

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
