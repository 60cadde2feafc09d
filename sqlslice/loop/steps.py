"""The loop: train, find, look, buy. Each step is one transaction, and all state is in the database."""

import os
from collections.abc import Iterator, Mapping, Sequence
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
from sqlslice.loop.records import Records, Round
from sqlslice.loop.setup import DEFAULT_ROWS, set_up
from sqlslice.loop.task import Task
from sqlslice.loop.task_file import as_task
from sqlslice.loop.wording import money
from sqlslice.options import SearchOptions, split_options
from sqlslice.result import Result
from sqlslice.tailoring import STRATEGIES, Preview, Purchase
from sqlslice.tailoring.buyer import BUDGET_SPENT
from sqlslice.tailoring.ledger import Ledger
from sqlslice.tailoring.request import Request, amount

Quotas = Mapping[str, int]


def _lowest(*limits: float | None) -> float | None:
    return min((limit for limit in limits if limit is not None), default=None)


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
        return _lowest(self.task.round_budget, self._budget_left())

    @property
    def spending_limit(self) -> float | None:
        """The most that `buy()` pays for `quotas()`: planned ones get only the round's part of the budget."""
        return self._round_share() if self._as_planned else self.allowance

    @property
    def out_of_money(self) -> str | None:
        """Which of the task's limits is below the cheapest row's price, if any, and what to do."""
        cheapest = min(source.cost for source in self.task.sources)
        if (left := self._budget_left()) is not None and left < cheapest:
            return "The budget is spent. Raise it to go on."
        if (limit := self.task.round_budget) is not None and limit < cheapest:
            return "The round's limit is below the price of every row. Raise round_budget to go on."
        return None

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
            latest = self._trained()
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
        return self._quotas(None)

    def forecast(self) -> pl.DataFrame:
        """For each slice and for all rows: whether more rows help, and the gain expected of `quotas()`."""
        return self._estimates.planner(self._searched()).forecast(self.quotas(), self.spending_limit)

    def why_not_buy(self) -> str | None:
        """Why this round has nothing to buy, and what to do; None if it has."""
        if self.out_of_money or self._wanted(None):
            return self.out_of_money
        if not self._plans or self._records.changed_quotas():
            return "No slice is left to buy rows for. Loosen the search options, or raise the quotas."
        if self._estimates.planner(self._searched()).curves.helps.any():
            return (
                "No purchase is expected to help: the slices that data can fix have enough rows, or the "
                "sources lack theirs. Add a source, or set quotas.rows to buy anyway."
            )
        return (
            "No purchase is expected to help: more rows would fix little of any slice's loss. "
            "What is left is noise, or needs other features or another model. Set quotas.rows to buy anyway."
        )

    def want(self, quotas: Quotas) -> None:
        """Change the rows wanted for some of this round's `quotas()`; 0 buys none."""
        Request(quotas)
        with self.db.writing():
            for unknown in quotas.keys() - self.quotas().keys():
                raise OptionError(f"{unknown!r} is none of this round's slices. Take one from quotas().")
            self._records.want(self._searched().number, quotas)

    def preview(self, quotas: Quotas | None = None) -> Preview:
        """Each quota's share in each source, and the least expected cost. Nothing is spent."""
        quotas = self._wanted(quotas)
        with purchasable(self.db.session, self._setup, self.task.sources) as (sources, _):
            return tailoring.preview(quotas, sources, self.db, columns=self._setup.layout.types)

    def recount_sources(self) -> None:
        """Plan anew from what the sources hold now. Otherwise they are counted once for each search."""
        self._estimates.forget_counts()

    def simulate(self, strategies: Sequence[str] = STRATEGIES, quotas: Quotas | None = None) -> pl.DataFrame:
        """What `buy` would draw and pay with each strategy. Nothing is spent."""
        limit, quotas = self._limit(quotas), self._wanted(quotas)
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
            latest = self._trained()
            if latest.bought:
                return self._records.purchase(latest.number + 1)
            budget = None if budget is None else float(amount("budget", budget))
            limit = _lowest(self._limit(quotas), budget)
            wanted = self._wanted(quotas, budget)
            purchase = self._acquire(latest, wanted, strategy, limit, quotas is None and self._as_planned)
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
        latest = self._trained().number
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

    @property
    def _plans(self) -> bool:
        return self.task.quotas.rows == "auto"

    @property
    def _as_planned(self) -> bool:
        return self._plans and not self.task.quotas.extra and not self._records.changed_quotas()

    def _budget_left(self) -> float | None:
        if self.task.budget is None:
            return None
        return max(float(amount("budget", self.task.budget) - self._records.spent()), 0.0)

    def _round_share(self) -> float | None:
        """The allowance, with the budget spread evenly over the rounds that are left."""
        if (left := self._budget_left()) is None:
            return self.allowance
        rounds = max(self.task.rounds - (self.round or 0), 1)
        return _lowest(self.allowance, max(left / rounds, *(source.cost for source in self.task.sources)))

    def _limit(self, quotas: Quotas | None) -> float | None:
        return self.spending_limit if quotas is None else self.allowance

    def _quotas(self, budget: float | None) -> dict[str, int]:
        latest, rows = self._searched(), self.task.quotas.rows
        listed, changed = self.db.result(latest.run_id).slices["where"], self._records.changed_quotas()
        if rows != "auto":
            found = dict.fromkeys(listed, rows)
        elif latest.bought:
            return dict.fromkeys(listed, 0) | Ledger(self.db.session).quotas(Records.key(latest.number + 1))
        else:
            funds, most_rows = _lowest(self._round_share(), budget), DEFAULT_ROWS * max(len(listed), 1)
            planned = self._estimates.planner(latest).quotas(funds, most_rows)
            found = dict.fromkeys(listed, 0) | {
                where: rows for where, rows in planned.items() if rows or where in changed
            }
        return {where: changed.get(where, rows) for where, rows in (found | self.task.quotas.extra).items()}

    def _wanted(self, quotas: Quotas | None, budget: float | None = None) -> Quotas:
        if quotas is not None:
            return quotas
        return {where: rows for where, rows in self._quotas(budget).items() if rows}

    def _terms(self) -> dict[str, Any]:
        """Planned rounds draw from an unfiltered source the rows that one purchase of their size would."""
        columns = self._setup.layout.types
        return {"seed": self.task.seed, "db": self.db, "columns": columns, "reshuffle": not self._plans}

    def _acquire(
        self, latest: Round, quotas: Quotas, strategy: str | None, limit: float | None, as_planned: bool
    ) -> Purchase:
        terms: dict[str, Any] = self._terms() | {"key": Records.key(latest.number + 1)}
        with purchasable(self.db.session, self._setup, self.task.sources) as (sources, notes):
            purchase = tailoring.acquire(quotas, sources, strategy or self.task.strategy, limit, **terms)
        # A plan uses up its money, so chance leaves its quotas a few rows short. That needs no note.
        own = [note for note in purchase.notes if not (as_planned and BUDGET_SPENT in note)]
        if limit != self._budget_left():
            own = [
                note.replace(BUDGET_SPENT, f"the round's limit of {money(limit)} is reached") for note in own
            ]
        planner = self._estimates.ready(latest)
        own = self._records.with_descriptions(own, planner.descriptions if planner else {})
        return replace(purchase, notes=[*notes, *own])

    def _buy_or_say_why_not(self) -> str | None:
        if self._trained().number >= self.task.rounds:
            return "All rounds are done. Raise rounds to go on."
        if reason := self.why_not_buy():
            return reason
        purchase = self.buy()
        return (
            None
            if purchase.draws["drawn"].sum()
            else " ".join(["Nothing more can be bought.", *purchase.notes])
        )

    def _trained(self) -> Round:
        if latest := self._records.latest():
            return latest
        raise OptionError("There is no model yet. Train one first.")

    def _searched(self) -> Round:
        if (latest := self._trained()).run_id is None:
            raise OptionError(f"The model of round {latest.number} has no slices yet. Find them first.")
        return latest
