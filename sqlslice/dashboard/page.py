"""The page's frame and regions. A region is sent again only when what it shows has changed."""

import secrets
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from dash import dcc, html, set_props

from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.dashboard.snapshot import Snapshot, fingerprint
from sqlslice.dashboard.views import acquire, explore, find, findings, frame, tradeoff, train
from sqlslice.dashboard.worker import Job

# A step that ends within this time is answered at once; a longer one shows its progress.
PATIENCE_SECONDS = 0.7
POLL_MILLISECONDS = 400
LOOP_STEPS = {
    "train": "Train",
    "find": "Find",
    "acquire": "Acquire",
    "tradeoff": "Trade-off",
    "explore": "Explore",
}
DATABASE_STEPS = {"find": "Findings", "explore": "Explore", "history": "History"}
# The parts that read rows. Each shows the result of a tab's latest job for it.
PANELS = ("slice", "pictures", "days", "breakdown", "within", "worst", "history")
_REMEMBERED_TABS = 100

Change = tuple[str, dict[str, Any]]  # a component's id, and its new properties


class Region(NamedTuple):
    step: str | None  # None if it is always there
    key: Callable[[Snapshot], object]
    draw: Callable[[Any, Snapshot], Any]


class Tab(NamedTuple):
    """What a browser tab sends with each request."""

    id: str  # new with each load of the page
    address: str | None  # the part from the #
    shown: dict[str, Any]  # for each region, the fingerprint of what it shows


class _Jobs(NamedTuple):
    """A tab's latest job with each title, and for each panel."""

    by_title: dict[str, Job]
    by_panel: dict[str, Job]


def _version(snapshot: Snapshot) -> object:
    return snapshot.version


_SUMMARY = {"summary": Region(None, _version, frame.summary)}
DATABASE_REGIONS = _SUMMARY | {"slices": Region("find", findings.key, findings.view)}
LOOP_REGIONS = _SUMMARY | {
    "train": Region("train", _version, train.view),
    "slices": Region("find", find.key, find.slices),
    "sizes": Region("find", find.key, find.sizes),
    "acquire": Region("acquire", _version, acquire.view),
    "tradeoff": Region("tradeoff", _version, tradeoff.view),
}


class Page:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        is_loop = isinstance(controller, LoopController)
        self.steps, self.regions = (
            (LOOP_STEPS, LOOP_REGIONS) if is_loop else (DATABASE_STEPS, DATABASE_REGIONS)
        )
        self.stores = ("status", "failures", "controls", "quotas", *self.regions, *PANELS)
        self._jobs_of = lru_cache(_REMEMBERED_TABS)(lambda tab_id: _Jobs({}, {}))

    def layout(self) -> html.Div:
        snapshot = self.controller.snapshot
        fixed = {
            "find": [find.controls(self.controller, snapshot)],
            "explore": explore.frame(),
            "history": [html.Div(id="history")],
        }
        sections = [
            html.Section(
                [
                    *fixed.get(step, []),
                    *(html.Div(id=name) for name, region in self.regions.items() if region.step == step),
                ],
                id={"section": step},
                hidden=True,
            )
            for step in self.steps
        ]
        known = {"controls": fingerprint(snapshot.search.id)}
        return html.Div(
            [
                dcc.Location("address"),
                dcc.Interval("poll", POLL_MILLISECONDS),
                dcc.Store("updates"),
                dcc.Store("tab", data=secrets.token_hex(8)),
                *(dcc.Store({"shown": name}, data=known.get(name)) for name in self.stores),
                frame.header(self.controller, self.steps),
                html.Main(sections),
            ]
        )

    def step(self, tab: Tab) -> str:
        step = (tab.address or "").removeprefix("#").partition("?")[0]
        return step if step in self.steps else next(iter(self.steps))

    def wait(self, tab: Tab, job: Job | None, seconds: float | None = PATIENCE_SECONDS) -> None:
        """If the job fails, now or later, this tab alone says so."""
        if job is not None:
            self._jobs_of(tab.id).by_title[job.title] = job
            job.ended.wait(seconds)

    def fill(self, tab: Tab, jobs: dict[str, Job]) -> None:
        """Show each job's result in its panel. Slow ones come with a poll: a browser has few connections."""
        panels = self._jobs_of(tab.id).by_panel
        for name, job in jobs.items():
            if name in panels:
                panels[name].cancelled = True
            panels[name] = job
            self.wait(tab, job, 0)
        next(iter(jobs.values())).ended.wait(PATIENCE_SECONDS)
        self.show(tab)

    def dismiss(self, tab: Tab) -> None:
        """Forget the failures that the tab shows."""
        jobs = self._jobs_of(tab.id).by_title
        for title in [title for title, job in list(jobs.items()) if job.failure]:
            jobs.pop(title, None)

    def follow(self, tab: Tab, opening: bool = False) -> None:
        """Catch up with what other tabs and programs did. `opening` a step also tries again what failed."""
        self.wait(tab, self.controller.reload(retry=opening))
        self.wait(tab, self.controller.refresh())
        if isinstance(self.controller, LoopController) and self.step(tab) == "acquire":
            self.wait(tab, self.controller.preview(again=opening))
        self.show(tab)

    def show(self, tab: Tab, only: str | None = None) -> None:
        """Send the status, and the regions of the open step that are out of date."""
        # In this order, so that no page says that it is done while it shows what was before.
        status, jobs = self.controller.worker.status, self._jobs_of(tab.id)
        failures = list(dict.fromkeys(job.failure for job in list(jobs.by_title.values()) if job.failure))
        snapshot, step = self.controller.snapshot, self.step(tab)
        updates: list[dict[str, Any]] = []  # for assets/updates.js

        def update(name: str, key: object, changes: Callable[..., list[Change]], *values: Any) -> bool:
            if is_new := tab.shown[name] != (key := fingerprint(key)):
                updates.append({"name": name, "key": key, "changes": changes(*values)})
            return is_new

        update("status", status, lambda: [("status", {"children": frame.progress(status)})])
        update("failures", failures, lambda: [("failures", {"children": frame.failures(failures)})])
        update("controls", snapshot.search.id, _control_values, snapshot)
        drawn = [
            name
            for name, region in self.regions.items()
            if region.step in (None, step)
            and only in (None, name)
            and update(name, region.key(snapshot), self._drawn, name, snapshot)
        ]
        for name, job in list(jobs.by_panel.items()):
            ended = job.ended.is_set()
            update(name, [job.id, ended], _panel, name, job, ended)
        if updates:
            set_props("updates", {"data": updates})
        if step == "find":
            _show_quotas(tab, snapshot, redrawn="slices" in drawn)

    def _drawn(self, region: str, snapshot: Snapshot) -> list[Change]:
        return [(region, {"children": self.regions[region].draw(self.controller, snapshot)})]


def _control_values(snapshot: Snapshot) -> list[Change]:
    return [(name, {"value": text}) for name, text in find.control_texts(snapshot).items()]


def _panel(name: str, job: Job, ended: bool) -> list[Change]:
    return [(name, {"children": job.result or [], "className": ""} if ended else {"className": "stale"})]


def _show_quotas(tab: Tab, snapshot: Snapshot, redrawn: bool) -> None:
    """Only boxes whose number has changed are set, since a person may be typing in another."""
    search, before = snapshot.search, tab.shown["quotas"] or {}
    now = {cell: str((search.wanted or {})[where]) for cell, where in search.cells.items()}
    if now != before:
        set_props({"shown": "quotas"}, {"data": now})
    for cell, rows in now.items():
        if not redrawn and before.get(cell, rows) != rows:
            set_props({"part": "wanted", "cell": cell}, {"value": rows})
