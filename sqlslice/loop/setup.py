"""Copies a task's rows into the database, or checks that the database is this task's."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, get_args

import polars as pl

from sqlslice import progress
from sqlslice.database import Database
from sqlslice.errors import DatabaseError, DataError, OptionError, counted, suggest
from sqlslice.execution.session import Session
from sqlslice.loop.layout import Layout, choose_layout
from sqlslice.loop.learners import Learner
from sqlslice.loop.models import default_loss, problem_of
from sqlslice.loop.task import PARTS, LossName, Task
from sqlslice.loop.wording import database_option
from sqlslice.tailoring.columns import spelling
from sqlslice.tasks.quantities import is_quantity_alone

# With these changed, the rounds could not be compared with each other.
FIXED_KEYS = (
    *("target", "features", "id", "problem", "loss", "bins", "binning", "borders"),
    *("search_on", "seed", "warm_start", "xgboost"),
)
# Rows with different ids count as copies only if a column has this share of distinct values, so that
# equal values cannot be chance.
MIN_DISTINCT = 0.95
DEFAULT_ROWS = 500


class _Changed(OptionError):
    """The database is another task's."""

    def __str__(self) -> str:
        return f"{self.args[0]} Undo the change, or start anew in another file with {database_option()}."


@dataclass(frozen=True)
class LoopSetup:
    """What was inferred when the loop first started, and is kept for all its rounds."""

    layout: Layout
    problem: str
    loss: str
    by_content: bool  # rows with equal values are copies even if their ids differ
    notes: list[str]
    start_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    version: int = 1  # of the defaults; version 1 did not store it

    def with_defaults(self, task: Task) -> Task:
        """The task, with the defaults that held when the loop started for the keys that it leaves out."""
        if self.version > 1:
            return task
        quotas = task.quotas.model_copy(
            update={"rows": DEFAULT_ROWS} | task.quotas.model_dump(exclude_unset=True)
        )
        keep = task.keep if "keep" in task.model_fields_set else "quota"
        search = {"learn": False} | task.search
        return task.model_copy(update={"quotas": quotas, "keep": keep, "search": search})


def set_up(db: Database, task: Task, learner: Learner) -> LoopSetup:
    fixed = {key: getattr(task, key) for key in FIXED_KEYS} | {"estimator": learner.description}
    fixed = json.loads(json.dumps(fixed, default=str))
    with db.writing():
        tables = [name for (name,) in db.session.rows("tailoring/tables")]
        if "loop_task" in tables:
            db.session.run("loop/create_forecasts")  # version 1 had no such table
            try:
                return _resume(db.session, task, fixed)
            except _Changed:
                if "runs" in tables or "purchases" in tables:
                    raise
            # Nothing was found or bought yet, so a task that failed early can simply be corrected.
            own = {"loop_forecasts", *(name for name in tables if name.startswith("loop_"))}
            db.session.run("loop/drop_tables", tables=sorted(own))
        elif set(tables) - {"meta"}:
            raise DatabaseError(
                "The database already holds sqlslice data that is no loop's. "
                f"Give the loop another database with {database_option()}."
            )
        setup = _start(db.session, task, learner)
        stored = pl.DataFrame({"fixed": json.dumps(fixed), "setup": json.dumps(asdict(setup)), "steps": 0})
        db.session.run("storage/write", {"sqlslice_rows": stored.to_arrow()}, table="loop_task", replace=True)
        return setup


def _start(session: Session, task: Task, learner: Learner) -> LoopSetup:
    notes: list[str] = []
    with _errors_naming("train"), task.train.opened(session, [task.target]) as first:
        layout = choose_layout(task, first.types, notes.append)
    _check_binned_columns(task, layout)
    session.run("loop/create_tables", layout=layout)
    session.run("loop/create_forecasts")
    for part in PARTS:
        with _part(session, task, part, layout, notes) as values:
            [(every, labelled, _)] = session.rows("loop/checksum", **values)
            if not labelled:
                raise DataError(f"It has no row with a value in {layout.target!r}. Check the extract.")
            if every > labelled:
                notes.append(
                    f"Left out {counted(every - labelled, f'{part} row')} with no {layout.target!r}."
                )
            session.run("loop/store_part", part=part, **values)
    [(repeats, distinct, labels, whole)] = session.rows("loop/training_statistics", layout=layout)
    is_number = layout.types[layout.target] in ("DOUBLE", "BIGINT")
    problem = _problem(task, learner, layout, is_quantity_alone(is_number, whole, labels))
    loss = task.loss or default_loss(problem, learner.has_probabilities)
    by_content = layout.id is None or (not repeats and distinct >= MIN_DISTINCT)
    setup = LoopSetup(layout, problem, loss, by_content, notes, version=2)
    learner.check(setup.problem, setup.loss)
    if task.problem is None:
        notes.append(
            f"The problem is {problem}, with the {setup.loss} loss. Set problem or loss to change that."
        )
    notes += [
        f"The training rows also hold {counted(count, f'{part} row')}, so the {part} loss may be too low."
        for part, count in session.rows("loop/overlap", layout=layout, by_content=setup.by_content)
    ]
    return setup


def _resume(session: Session, task: Task, fixed: dict[str, Any]) -> LoopSetup:
    [(before, stored, _)] = session.rows("execution/select", relation=f"{session.schema}.loop_task")
    if changed := [key for key, value in json.loads(before).items() if fixed[key] != value]:
        raise _Changed(f"The database holds a loop that was started with another {' and '.join(changed)}.")
    setup = LoopSetup(**json.loads(stored))
    setup = replace(setup, layout=Layout(**json.loads(stored)["layout"]))
    for part in PARTS:
        kept = session.subquery("loop/first_rows", part=part)
        with _part(session, task, part, setup.layout, []) as values:
            [now], [then] = (session.rows("loop/checksum", **values | v) for v in ({}, {"relation": kept}))
        if now[1:] != then[1:]:
            raise _Changed(f"The {part} rows are not those that this loop was started with.")
    return setup


@contextmanager
def _part(session: Session, task: Task, part: str, layout: Layout, notes: list[str]) -> Iterator[Any]:
    progress.report(f"Reading the {part} rows")
    data = getattr(task, part)
    with _errors_naming(part), data.opened(session, list(layout.types), layout.types) as extract:
        notes += [f"{part}: {note}" for note in extract.notes]
        yield {"layout": layout, "relation": extract.relation, "found": extract.types}


@contextmanager
def _errors_naming(part: str) -> Iterator[None]:
    try:
        yield
    except (DataError, DatabaseError) as error:
        raise DataError(f"The {part} data cannot be used. {error}") from None


def _check_binned_columns(task: Task, layout: Layout) -> None:
    for key in ("bins", "binning", "borders"):
        for name in given if isinstance(given := getattr(task, key), dict) else ():
            if not spelling(name, layout.kinds):
                raise OptionError(f"{key} names {name!r}, which is no feature. {suggest(name, layout.kinds)}")


def _problem(task: Task, learner: Learner, layout: Layout, is_quantity: bool) -> str:
    """Settled before there is a model, so without the predictions that `find` infers its task from."""
    of_loss = problem_of(task.loss) if task.loss else None
    guess = "regression" if is_quantity else "classification"
    problem = task.problem or learner.problem or of_loss or guess
    if of_loss not in (None, problem):
        fitting = [name for name in get_args(LossName) if problem_of(name) == problem]
        raise OptionError(f"loss is {task.loss!r}; for {problem}, expected {' or '.join(fitting)}.")
    if problem == "regression" and layout.types[layout.target] == "VARCHAR":
        raise DataError(f"The target {layout.target!r} holds text; regression needs numbers.")
    return problem
