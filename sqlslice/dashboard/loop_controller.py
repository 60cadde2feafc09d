"""What a person can do in a loop: train, search, set quotas and buy."""

import json
import re
from typing import Any

from sqlslice.dashboard.attached_file import AttachedFile
from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.snapshot import (
    Search,
    Snapshot,
    etag_of,
    open_quotas,
    read_loop,
)
from sqlslice.dashboard.worker import Job
from sqlslice.errors import OptionError
from sqlslice.loop import Loop, Task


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
        self._explorer = None
        return read_loop(self.loop)

    def _options(self) -> dict[str, Any]:
        return self.loop.task.search

    def _search(self, options: dict[str, Any]) -> Search:
        if self.snapshot.loop_progress.next_step == "train":
            raise OptionError("The next step is to train a model. Do that in step 1, and then search.")
        result = self.loop.search(**options)
        # With all options, as `read_loop` gives them, so that the list keeps its id and is drawn once.
        return Search(result, vars(self.loop.db.dataset().last_search), open_quotas(self.loop))
