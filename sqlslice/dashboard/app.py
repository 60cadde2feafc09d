"""The page's frame and callbacks. A region is sent again only when what it shows has changed."""

from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from dash import ALL, MATCH, Dash, Input, Output, State, ctx, dcc, html, no_update, set_props

from sqlslice.dashboard.controller import CONTROLS, Controller, LoopController
from sqlslice.dashboard.snapshot import Snapshot, fingerprint
from sqlslice.dashboard.views import acquire, find, frame, history, tradeoff, train

# A step that ends within this time is answered at once; a longer one shows its progress.
PATIENCE_SECONDS = 0.7
# Searches and edits are waited for longer, so that their answers need not wait for the next poll.
ANSWER_SECONDS = 10
POLL_MILLISECONDS = 400
LOOP_STEPS = {"train": "Train", "find": "Find", "acquire": "Acquire", "tradeoff": "Trade-off"}
DATABASE_STEPS = {"find": "Slices", "history": "History"}

_PAGE = (State("address", "hash"), State({"shown": ALL}, "data"))


class Region(NamedTuple):
    step: str | None  # None if it is always there
    key: Callable[[Snapshot], object]
    draw: Callable[[Any, Snapshot], Any]


def _version(snapshot: Snapshot) -> object:
    return snapshot.version


REGIONS = {
    "summary": Region(None, _version, frame.summary),
    "train": Region("train", _version, train.view),
    "slices": Region("find", find.key, find.slices),
    "sizes": Region("find", find.key, find.sizes),
    "acquire": Region("acquire", _version, acquire.view),
    "tradeoff": Region("tradeoff", _version, tradeoff.view),
    "history": Region("history", _version, history.view),
}


class Page:
    def __init__(self, controller: Controller) -> None:
        self.controller = controller
        self.steps = LOOP_STEPS if isinstance(controller, LoopController) else DATABASE_STEPS
        self.regions = {name: each for name, each in REGIONS.items() if each.step in (None, *self.steps)}

    def layout(self) -> html.Div:
        _wait(self.controller.reload())
        sections = [
            html.Section(
                [
                    *([find.controls(self.controller, self.controller.snapshot)] if step == "find" else []),
                    *(html.Div(id=name) for name, region in self.regions.items() if region.step == step),
                ],
                id={"section": step},
                hidden=True,
            )
            for step in self.steps
        ]
        return html.Div(
            [
                dcc.Location("address"),
                dcc.Interval("poll", POLL_MILLISECONDS),
                *(dcc.Store({"shown": name}) for name in ("status", *self.regions)),
                frame.header(self.controller, self.steps),
                html.Main(sections),
            ]
        )

    def step(self, address: str | None) -> str:
        step = (address or "").removeprefix("#")
        return step if step in self.steps else next(iter(self.steps))

    def show(self, address: str | None, shown: list[str | None], only: str | None = None) -> None:
        """Send the status, and the regions of the open step that are out of date."""
        # In this order, so that no page says that it is done while it shows what was before.
        status, snapshot = self.controller.worker.status, self.controller.snapshot
        keys = dict(zip(("status", *self.regions), shown, strict=True))

        def send(name: str, key: object, draw: Callable[..., Any], *values: Any) -> None:
            if keys[name] != (key := fingerprint(key)):
                set_props(name, {"children": draw(*values)})
                set_props({"shown": name}, {"data": key})

        send("status", status, frame.status, status)
        for name, region in self.regions.items():
            if region.step in (None, self.step(address)) and only in (None, name):
                send(name, region.key(snapshot), region.draw, self.controller, snapshot)

    def follow(self, address: str | None, shown: list[str | None], look_again: bool = False) -> None:
        _wait(self.controller.refresh())
        if isinstance(self.controller, LoopController) and self.step(address) == "acquire":
            self.controller.preview(look_again)
        self.show(address, shown)


def make_app(controller: Controller) -> Dash:
    app = Dash(
        __name__,
        assets_folder=str(Path(__file__).with_name("assets")),
        title="sqlslice",
        update_title="",
        suppress_callback_exceptions=True,
        serve_locally=True,
        shared_storage=None,
        enable_mcp=False,
    )
    page = Page(controller)
    app.layout = page.layout
    _connect_frame(app, page)
    if isinstance(controller, LoopController):
        _connect_loop(app, page, controller)
    return app


def _connect_frame(app: Dash, page: Page) -> None:
    @app.callback(
        Output({"section": ALL}, "hidden"),
        Output({"tab": ALL}, "className"),
        Input("address", "hash"),
        _PAGE[1],
    )
    def open_step(address: str | None, shown: list[str | None]) -> tuple[list[bool], list[str]]:
        _wait(page.controller.reload())
        # Quotas and sources may have changed while the step was closed.
        page.follow(address, [None] * len(shown), look_again=True)
        is_open = [step == page.step(address) for step in page.steps]
        return [not each for each in is_open], ["step open" if each else "step" for each in is_open]

    # Dash drops the answer to a poll once the next has started, so none starts meanwhile.
    pause = [(Output("poll", "disabled"), True, False)]

    @app.callback(Input("poll", "n_intervals"), *_PAGE, running=pause, prevent_initial_call=True)
    def poll(_: int, address: str | None, shown: list[str | None]) -> None:
        page.follow(address, shown)

    controls = [Input(name, "value") for name in CONTROLS]

    @app.callback(Input("search", "n_clicks"), controls, *_PAGE, prevent_initial_call=True)
    def search(_: int, *values: Any) -> None:
        *settings, address, shown = values
        page.controller.search(dict(zip(CONTROLS, settings, strict=True))).wait(ANSWER_SECONDS)
        page.show(address, shown, only="slices")


def _connect_loop(app: Dash, page: Page, controller: LoopController) -> None:
    @app.callback(
        Input({"action": ALL, "etag": ALL}, "n_clicks"),
        State({"choice": ALL}, "value"),
        *_PAGE,
        prevent_initial_call=True,
    )
    def act(_: list[int], choices: list[Any], address: str | None, shown: list[str | None]) -> None:
        if len(ctx.triggered) != 1 or not ctx.triggered[0]["value"]:  # a button has only appeared
            return
        button: Any = ctx.triggered_id
        chosen = {state["id"]["choice"]: state.get("value") for state in ctx.states_list[0]}
        actions: dict[str, Callable[[], Event | None]] = {
            "train": controller.train,
            "preview": lambda: controller.preview(again=True),
            "simulate": lambda: controller.simulate(chosen["compared"]),
            "buy": lambda: controller.buy(button["etag"], chosen["strategy"]),
        }
        _wait(actions[button["action"]]())
        page.show(address, shown)

    @app.callback(
        Output({"part": "saved", "cell": MATCH}, "children"),
        Output({"part": "wanted", "cell": MATCH}, "value"),
        Input({"part": "wanted", "cell": MATCH}, "value"),
        prevent_initial_call=True,
    )
    def want(value: str | None) -> tuple[str, Any]:
        """A number that was not saved gives way to the one that will be bought."""
        box: Any = ctx.triggered_id
        controller.want(box["cell"], typed := str(value or "").strip()).wait()
        search = controller.snapshot.search
        saved = (search.wanted or {}).get(search.cells.get(box["cell"], ""))
        return ("✓", no_update) if str(saved) == typed else ("", "" if saved is None else str(saved))


def _wait(job: Event | None) -> None:
    if job is not None:
        job.wait(PATIENCE_SECONDS)
