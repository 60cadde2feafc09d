"""The callbacks: what each click, entry and poll does."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dash import ALL, MATCH, ClientsideFunction, Dash, Input, Output, State, ctx, no_update

from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.controls import CONTROLS
from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.dashboard.page import Page, Tab
from sqlslice.dashboard.views import explore, history
from sqlslice.dashboard.worker import Job

# A search is waited for this long, so that its answer need not wait for the next poll.
ANSWER_SECONDS = 10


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
    app.clientside_callback(
        ClientsideFunction("sqlslice", "apply"),
        Input("updates", "data"),
        State({"shown": ALL}, "data"),
        prevent_initial_call=True,
    )
    callback = partial(_callback, app, page)
    _connect_frame(callback, page)
    _connect_buttons(callback, page)
    _connect_panels(callback, page)
    if isinstance(controller, LoopController):
        _connect_quotas(callback, page, controller)
    return app


def _callback(app: Dash, page: Page, *dependencies: Any, initial: bool = False, **settings: Any) -> Any:
    """Like `app.callback`, for a function that takes the Tab and then the values of its dependencies."""
    states = State("tab", "data"), State("address", "hash"), State({"shown": ALL}, "data")

    def connect(function: Callable[..., Any]) -> None:
        @app.callback(*dependencies, *states, prevent_initial_call=not initial, **settings)
        def called(*values: Any) -> Any:
            *own, tab, address, shown = values
            return function(Tab(tab, address, dict(zip(page.stores, shown, strict=True))), *own)

    return connect


def _was_used() -> bool:
    """Dash also calls back when a button or field has only appeared."""
    return len(ctx.triggered) == 1 and bool(ctx.triggered[0]["value"])


def _connect_frame(callback: Any, page: Page) -> None:
    controller = page.controller

    @callback(
        Output({"section": ALL}, "hidden"),
        Output({"tab": ALL}, "className"),
        Input("address", "hash"),
        initial=True,
    )
    def open_step(tab: Tab, _: str | None) -> tuple[list[bool], list[str]]:
        page.dismiss(tab)
        if not controller.snapshot.search.summary:
            page.wait(tab, controller.first_search)
        page.follow(tab, opening=True)
        step, links = page.step(tab), [output["id"]["tab"] for output in ctx.outputs_list[1]]
        return [each != step for each in page.steps], [
            "step open" if each == step else "step" for each in links
        ]

    # Dash drops the answer to a poll once the next has started, so none starts meanwhile.
    @callback(Input("poll", "n_intervals"), running=[(Output("poll", "disabled"), True, False)])
    def poll(tab: Tab, _: int) -> None:
        page.follow(tab)

    # A loop stores its search, so there Enter in a field is not enough.
    entries = [] if controller.writes else [Input(name, "n_submit") for name in CONTROLS]

    @callback(Input("search", "n_clicks"), *entries, [State(name, "value") for name in CONTROLS])
    def search(tab: Tab, *values: Any) -> None:
        page.dismiss(tab)
        typed = dict(zip(CONTROLS, values[-len(CONTROLS) :], strict=True))
        page.wait(tab, controller.search(typed), ANSWER_SECONDS)
        page.show(tab, only="slices")

    @callback(Input("question", "value"))
    def ask(tab: Tab, question: str) -> None:
        if question != controller.snapshot.search.question and question in controller.questions:
            page.dismiss(tab)
            page.wait(tab, controller.ask(question), ANSWER_SECONDS)
            page.show(tab)


def _connect_panels(callback: Any, page: Page) -> None:
    controller = page.controller
    # The summary's fingerprint changes with the database.
    causes = Input("address", "hash"), Input({"shown": "summary"}, "data")

    @callback(*causes)
    def fill(tab: Tab, *_: Any) -> None:
        if page.step(tab) == "explore":
            looks = {
                name: controller.look(title, tab.address, draw)
                for name, (title, draw) in explore.PANELS.items()
            }
            page.fill(tab, looks | {"within": controller.worker.submit("Searching within", list)})
        elif page.step(tab) == "history":
            job = controller.worker.submit("Reading the history", partial(history.view, controller))
            page.fill(tab, {"history": job})

    @callback(*causes, Input("by", "value"), Input("across", "value"))
    def break_down(tab: Tab, _: str, __: str, *names: str | None) -> None:
        if page.step(tab) == "explore":
            page.fill(
                tab,
                {"breakdown": controller.look("Breaking it down", tab.address, explore.breakdown, *names)},
            )

    @callback(
        Output("by", "options"),
        Output("across", "options"),
        Output("by", "value"),
        Input({"shown": "slice"}, "data"),
        State("by", "value"),
    )
    def offer_columns(tab: Tab, _: str, chosen: str | None) -> Any:
        names = controller.columns
        return names, names, no_update if chosen or not names else names[0]

    @callback(Input("search-within", "n_clicks"))
    def search_within(tab: Tab, _: int) -> None:
        page.dismiss(tab)
        page.fill(tab, {"within": controller.look("Searching within", tab.address, explore.within)})

    boxes = {"condition": ALL}

    @callback(Output("address", "hash"), Input(boxes, "n_submit"), State(boxes, "value"))
    def edit(tab: Tab, _: list[int], typed: list[str | None]) -> Any:
        if not _was_used():
            return no_update
        page.dismiss(tab)
        page.wait(tab, job := controller.edit(tab.address, typed), None)
        return job.result or no_update


def _connect_buttons(callback: Any, page: Page) -> None:
    controller: Any = page.controller

    @callback(Input({"action": ALL, "etag": ALL}, "n_clicks"), State({"choice": ALL}, "value"))
    def act(tab: Tab, *_: Any) -> None:
        if not _was_used():
            return
        button: Any = ctx.triggered_id
        chosen = {state["id"]["choice"]: state.get("value") for state in ctx.states_list[0]}
        actions: dict[str, Callable[[], Job | None]] = {
            "dismiss": lambda: None,
            "cancel": controller.worker.cancel,
            "save": lambda: controller.save(button["etag"]),
            "keep": lambda: controller.keep(tab.address, chosen["name"]),
            "remove": lambda: controller.remove(button["etag"]),
            "train": lambda: controller.train(),
            "preview": lambda: controller.preview(again=True),
            "simulate": lambda: controller.simulate(chosen["compared"]),
            "buy": lambda: controller.buy(button["etag"], chosen["strategy"], tab.id),
        }
        page.dismiss(tab)
        page.wait(tab, actions[button["action"]]())
        page.show(tab)


def _connect_quotas(callback: Any, page: Page, controller: LoopController) -> None:
    box = {"part": "wanted", "cell": MATCH}

    @callback(
        Output({"part": "saved", "cell": MATCH}, "children"),
        Output(box, "value"),
        Input(box, "n_submit"),
        Input(box, "n_blur"),
        State(box, "value"),
    )
    def want(tab: Tab, _: int, __: int, value: str | None) -> tuple[Any, Any]:
        """A number that was not saved gives way to the one that will be bought."""
        cell, typed = ctx.states_list[0]["id"]["cell"], str(value or "").strip()
        if not _was_used() or typed == (tab.shown["quotas"] or {}).get(cell):
            return no_update, no_update
        page.dismiss(tab)
        page.wait(tab, controller.want(cell, typed), None)
        search = controller.snapshot.search
        saved = (search.wanted or {}).get(search.cells.get(cell, ""))
        return ("✓", no_update) if str(saved) == typed else ("", "" if saved is None else str(saved))
