"""Gathers what a round's plan needs from the database and the sources, and caches the slow parts."""

from functools import partial

import numpy as np
import polars as pl

from sqlslice.database import Database
from sqlslice.loop.curves import Curves, Point, measure_points
from sqlslice.loop.learners import Learner
from sqlslice.loop.models import constant_losses
from sqlslice.loop.planning import MatchCounts, Planner
from sqlslice.loop.purchasable import purchasable
from sqlslice.loop.records import Records, Round
from sqlslice.loop.setup import LoopSetup
from sqlslice.loop.task import Task
from sqlslice.loop.wording import ALL_ROWS, ANY_ROW
from sqlslice.tailoring.acquisition import match_counts
from sqlslice.tailoring.request import MAX_WANTED
from sqlslice.tailoring.strategies import BY_NAME


class Estimates:
    """The curves' models are fitted once for each round, and the sources counted once for each search."""

    def __init__(
        self, db: Database, setup: LoopSetup, task: Task, learner: Learner, records: Records
    ) -> None:
        self._db, self._setup, self._task, self._learner, self._records = db, setup, task, learner, records
        self._scarce: dict[str, str] | None = None
        self._points: dict[int, list[Point]] = {}  # by round
        self._planners: dict[int | None, Planner] = {}  # by search

    def ready(self, latest: Round) -> Planner | None:
        """The round's planner, if it has been made."""
        return self._planners.get(latest.run_id)

    def planner(self, latest: Round) -> Planner:
        if latest.run_id not in self._planners:
            self._planners = {latest.run_id: self._new_planner(latest.number)}
        return self._planners[latest.run_id]

    def forget_counts(self) -> None:
        self._planners = {}

    def _new_planner(self, number: int) -> Planner:
        if self._scarce is None:
            self._scarce = self._records.scarce_groups()
        named = self._records.known_slices() | self._scarce
        named |= {where: where for where in self._task.quotas.extra if where not in {*named, ANY_ROW}}
        named[ANY_ROW] = ALL_ROWS
        counts = None if BY_NAME[self._task.strategy].explores else self._counts(list(named))
        rows = self._records.membership(number, list(named))
        inputs = self._records.inputs(number).filter(pl.col("sqlslice_part") != "test")
        if number not in self._points:
            self._points = {number: measure_points(inputs, self._score, self._task.seed)}
        points = self._points[number]
        if not (self._task.warm_start and number):  # with more trees, the model would lie on another curve
            points = [*points, Point(~rows.is_validation, rows.loss[rows.is_validation])]
        targets = inputs[self._setup.layout.target].filter(rows.is_validation)
        curves = Curves(
            rows, points, partial(constant_losses, self._db.session, targets, loss=self._setup.loss)
        )
        # A strategy that may not know the sources' shares takes them to be those of the validation rows.
        counts = counts or [(curves.flags, np.full(len(curves.flags), MAX_WANTED))] * len(self._task.sources)
        return Planner(named, curves, self._task.sources, counts)

    def _counts(self, conditions: list[str]) -> list[MatchCounts]:
        with purchasable(self._db.session, self._setup, self._task.sources) as (sources, _):
            return match_counts(conditions, sources, self._db, self._setup.layout.types)

    def _score(self, train: pl.DataFrame, scored: pl.DataFrame) -> np.ndarray:
        setup = self._setup
        return self._learner.fit(train, setup.layout, setup.problem).losses(
            self._db.session, scored, setup.loss
        )
