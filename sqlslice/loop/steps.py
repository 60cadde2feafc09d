"""The loop: train, find, look, buy. Each step is one transaction, and all state is in the database."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, Self

import polars as pl

from sqlslice import progress, tailoring
from sqlslice.database import Database, connect
from sqlslice.errors import OptionError
from sqlslice.execution.connection import MEMORY, Location
from sqlslice.loop.estimates import Estimates
from sqlslice.loop.learners import EstimatorLearner, Learner
from sqlslice.loop.models import Model
from sqlslice.loop.purchasable import purchasable
from sqlslice.loop.quotas import Quotas, RoundQuotas, lowest
from sqlslice.loop.records import Records, Round
from sqlslice.loop.setup import set_up
from sqlslice.loop.task import Task
from sqlslice.loop.task_file import as_task
from sqlslice.loop.wording import money
from sqlslice.options import SearchOptions, split_options
from sqlslice.result import Result
from sqlslice.tailoring import STRATEGIES, Preview, Purchase
from sqlslice.tailoring.buyer import BUDGET_SPENT
from sqlslice.tailoring.request import PurchaseRequest, amount


class _NothingDrawn(Exception):
    """Takes back an empty purchase, so that the round can still have a real one."""


class Loop:
    """A task and its database. Round 0 is the first model; each purchase and training makes one more.

    `database` replaces the task's own. `estimator` replaces XGBoost, and with `encode=False` it receives
    the features as a pandas frame.
    """

    def __init__(
        self,
        task: Task | str | os.PathLike[str],
        database: Database | Location | None = None,
        estimator: Any = None,
        encode: bool | None = None,
    ) -> None:
        task = as_task(task)
        self._learner = Learner(task) if estimator is None else EstimatorLearner(task, estimator, encode)
        with ExitStack() as resources:
            if not isinstance(database, Database):
                database = resources.enter_context(connect(database or task.database or MEMORY))
            self.db, self._setup = database, set_up(database, task, self._learner)
            self._resources = resources.pop_all()
        self.task = self._setup.with_defaults(task)
        self._records = Records(self.db, self._setup, self.task)
        self._estimates = Estimates(self.db, self._setup, self.task, self._learner, self._records)
        self._quotas = RoundQuotas(self.db, self.task, self._records, self._estimates)
        self.problem, self.loss, self.notes = self._setup.problem, self._setup.loss, self._setup.notes
        self.stopped: str | None = None  # why `run` ended

    @property
    def round(self) -> int | None:
        """The number of the latest model."""
        return latest.number if (latest := self._records.latest()) else None

    @property
    def next_step(self) -> str:
        """One of train, find and buy."""
        latest = self._records.latest()
        return "train" if latest is None or latest.bought else "find" if latest.run_id is None else "buy"

    @property
    def spent(self) -> float:
        return float(self._records.spent())

    @property
    def allowance(self) -> float | None:
        """The most that the next purchase may cost."""
        return self._quotas.allowance

    @property
    def spending_limit(self) -> float | None:
        """The most that `buy()` pays for `quotas()`: planned ones get only the round's part of the budget."""
        return self._quotas.limit(None)

    @property
    def out_of_money(self) -> str | None:
        """Which of the task's limits is below the cheapest row's price, if any, and what to do."""
        return self._quotas.out_of_money

    def train(self) -> int:
        """Fit the next model, unless the latest has seen every training row. Returns its round."""
        with self._records.step():
            latest = self._records.latest()
            if latest and not latest.bought:
                return latest.number
            number = latest.number + 1 if latest else 0
            progress.report(f"Training the model of round {number}")
            earlier = self.model() if latest and self.task.warm_start else None
            rows = self._records.inputs(number)
            model = self._fit(rows, earlier)
            progress.report("Measuring losses")
            losses = rows.select("sqlslice_row").with_columns(
                loss=model.losses(self.db.session, rows, self.loss)
            )
            self._records.add_round(number, losses, *self._learner.dump(model))
            self.measure()
            return number

    def find(self, **options: Any) -> Result:
        """Find the latest model's worst slices, and follow them through all rounds."""
        with self.db.writing():
            result = self.search(**options)
            self.measure()
            return result

    def search(self, **options: Any) -> Result:
        """The first half of `find`, for trying options quickly. They go over the task's."""
        options = self.task.search | options
        [wanted] = split_options(options, SearchOptions)
        with self.db.writing():
            latest = self._records.trained()
            result = None if latest.run_id else self._records.load_losses(latest.number)
            if result is None or self.db.dataset().last_search != wanted:
                result = self.db.find(**options)
            self._records.record_search(latest, result)
            return result

    def measure(self) -> None:
        """The second half of `find`: bring `loop_slices` and `loop_slice_losses` up to date."""
        self._records.measure()

    def quotas(self) -> dict[str, int]:
        """The rows wanted in this round, by SQL condition: those of its search first, then any others."""
        return self._quotas.current(None)

    def forecast(self) -> pl.DataFrame:
        """For each slice and for all rows: whether more rows help, and the gain expected of `quotas()`."""
        return self._estimates.planner(self._records.searched()).forecast(self.quotas(), self.spending_limit)

    def why_not_buy(self) -> str | None:
        """Why this round has nothing to buy, and what to do; None if it has."""
        return self._quotas.why_not_buy()

    def want(self, quotas: Quotas) -> None:
        """Change the rows wanted for some of this round's `quotas()`; 0 buys none."""
        PurchaseRequest(quotas)
        with self.db.writing():
            for unknown in quotas.keys() - self.quotas().keys():
                raise OptionError(f"{unknown!r} is none of this round's slices. Take one from quotas().")
            self._records.want(self._records.searched().number, quotas)

    def preview(self, quotas: Quotas | None = None) -> Preview:
        """Each quota's share in each source, and the least expected cost. Nothing is spent."""
        quotas = self._quotas.wanted(quotas)
        with purchasable(self.db.session, self._setup, self.task.sources) as (sources, _):
            return tailoring.preview(quotas, sources, self.db, columns=self._setup.layout.types)

    def recount_sources(self) -> None:
        """Plan anew from what the sources hold now. Otherwise they are counted once for each search."""
        self._estimates.forget_counts()

    def simulate(self, strategies: Sequence[str] = STRATEGIES, quotas: Quotas | None = None) -> pl.DataFrame:
        """What `buy` would draw and pay with each strategy. Nothing is spent."""
        limit, quotas = self._quotas.limit(quotas), self._quotas.wanted(quotas)
        with purchasable(self.db.session, self._setup, self.task.sources) as (sources, _):
            progress.report("Simulating")
            return tailoring.simulate(quotas, sources, strategies, limit, **self._terms())

    def buy(
        self, quotas: Quotas | None = None, strategy: str | None = None, budget: float | None = None
    ) -> Purchase:
        """Buy rows and add them to the training rows. A round buys once: a second call returns that purchase.

        `budget` can only lower the task's limits.
        """
        with suppress(_NothingDrawn), self._records.step():
            latest = self._records.trained()
            if latest.bought:
                return self._records.purchase(latest.number + 1)
            budget = None if budget is None else float(amount("budget", budget))
            limit = lowest(self._quotas.limit(quotas), budget)
            wanted = self._quotas.wanted(quotas, budget)
            purchase = self._acquire(
                latest, wanted, strategy, limit, quotas is None and self._quotas.as_planned
            )
            if not purchase.draws["drawn"].sum():
                raise _NothingDrawn
            planner = self._estimates.ready(latest)
            if planner and wanted.keys() <= planner.descriptions.keys():
                self._records.add_forecast(latest.number + 1, planner.forecast(wanted, limit, purchase.cost))
            self._records.add_purchase(latest.number + 1, purchase)
        return purchase

    def steps(self) -> Iterator[str]:
        """Do what is left of the task's rounds, and yield each step's name when it is stored."""
        self.stopped = None
        while True:
            step = self.next_step
            if step == "buy":
                self.measure()
                self.stopped = self._buy_or_say_why_not()
                if self.stopped:
                    return
            else:
                getattr(self, step)()
            yield step

    def run(self) -> pl.DataFrame:
        """Do what is left of the task's rounds, and return `rounds()`."""
        for _ in self.steps():
            pass
        return self.rounds()

    def rounds(self) -> pl.DataFrame:
        """For each round: the losses, the worst slice's gap, and what was bought for it."""
        return self._records.measured("loop_rounds", "round")

    def slices(self) -> pl.DataFrame:
        """For each slice found so far and each round, earlier ones too: its rows and losses."""
        return self._records.measured("loop_slice_losses", "slice", "round")

    def gains(self) -> pl.DataFrame:
        """For each purchase and slice: the measured fall in validation loss, beside the forecast."""
        return self._records.gains()

    def purchases(self) -> pl.DataFrame:
        """For each round and source: the rows drawn, kept and added, and their cost."""
        return self.db.table("loop_purchases").sort("round", maintain_order=True)

    def purchase(self, round: int) -> Purchase:
        """What was bought for a round, with its unmet quotas and notes."""
        return self._records.purchase(round)

    def model(self, round: int | None = None) -> Model:
        """The model of a round, by default the latest. A scikit-learn estimator is fitted again."""
        latest = self._records.trained().number
        if round is not None and round not in range(latest + 1):
            raise OptionError(f"round is {round!r}; the rounds go from 0 to {latest}.")
        number = latest if round is None else int(round)
        trees, codebook = self._records.model(number)
        if trees is None:
            return self._fit(self._records.inputs(number), None)
        return self._learner.restore(self._setup.layout, trees, codebook)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _fit(self, rows: pl.DataFrame, earlier: Model | None) -> Model:
        return self._learner.fit(
            rows.filter(sqlslice_part="train"), self._setup.layout, self.problem, earlier
        )

    def _terms(self) -> dict[str, Any]:
        """Planned rounds draw from an unfiltered source the rows that one purchase of their size would."""
        columns = self._setup.layout.types
        return {
            "seed": self.task.seed,
            "db": self.db,
            "columns": columns,
            "reshuffle": not self._quotas.are_planned,
        }

    def _acquire(
        self, latest: Round, quotas: Quotas, strategy: str | None, limit: float | None, as_planned: bool
    ) -> Purchase:
        terms: dict[str, Any] = self._terms() | {"key": Records.key(latest.number + 1)}
        with purchasable(self.db.session, self._setup, self.task.sources) as (sources, notes):
            purchase = tailoring.acquire(quotas, sources, strategy or self.task.strategy, limit, **terms)
        # A plan uses up its money, so chance leaves its quotas a few rows short. That needs no note.
        own = [note for note in purchase.notes if not (as_planned and BUDGET_SPENT in note)]
        if limit != self._quotas.budget_left():
            own = [
                note.replace(BUDGET_SPENT, f"the round's limit of {money(limit)} is reached") for note in own
            ]
        planner = self._estimates.ready(latest)
        own = self._records.with_descriptions(own, planner.descriptions if planner else {})
        return replace(purchase, notes=[*notes, *own])

    def _buy_or_say_why_not(self) -> str | None:
        if self._records.trained().number >= self.task.rounds:
            return "All rounds are done. Raise rounds to go on."
        if reason := self.why_not_buy():
            return reason
        purchase = self.buy()
        return (
            None
            if purchase.draws["drawn"].sum()
            else " ".join(["Nothing more can be bought.", *purchase.notes])
        )
