"""Opens other data as the stored rows were opened: the same types, filter and loss."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend
from sqlslice.compare.measure import with_errors
from sqlslice.errors import DataError
from sqlslice.execution.session import Session, StatementError
from sqlslice.execution.templates import identifier
from sqlslice.features.columns import Column
from sqlslice.options import DataOptions, split_options
from sqlslice.readers import Extract, ReadOptions, open_data
from sqlslice.storage.dataset import Dataset
from sqlslice.tasks.loss import choose_loss
from sqlslice.tasks.names import find_column, respell
from sqlslice.tasks.setup import RowsWhere, all_of


@dataclass
class ErrorOptions:
    """Where the errors of another model come from. What is not given is as it was at load."""

    error: str | None = None
    label: str | None = None
    prediction: str | None = None
    loss: str | None = None
    positive: object = None
    threshold: float | None = None


class OtherData(NamedTuple):
    relation: str  # for `measure`
    rows: int
    error_mean: float
    notes: list[str]


@contextmanager
def open_other(
    session: Session, dataset: Dataset, data: object, features: list[str], options: Mapping[str, Any]
) -> Iterator[OtherData]:
    reading, errors = split_options(options, ReadOptions, ErrorOptions)
    given = {name: value for name, value in vars(errors).items() if value is not None}
    plan = _Plan(dataset, given, features, keeps_loss=given.keys() <= _roles(dataset).keys())
    with ExitStack() as stack:
        extract = stack.enter_context(
            open_data(
                session, data, reading, named=list(plan.needed), types=plan.types, fallback=dataset.reading
            )
        )
        if plan.meets_other_kind_of_prediction(session, extract):
            plan = _Plan(dataset, given, features, keeps_loss=False)
        columns, types = plan.projection(extract)
        relation = f"({session.render('execution/select', columns=columns, relation=extract.relation)})"
        if extract.costly:
            relation = stack.enter_context(session.temporary("execution/select", relation=relation))
        context = stack.enter_context(ExecutionContext(session.sibling()))
        rows_where, notes = partial(DuckDBBackend, session, context, relation, types), list(extract.notes)
        other = plan.dataset(types, rows_where, notes.append)
        totals = other.check_errors(_rows_that_count(rows_where, other.condition), whole_table=True)
        scored = with_errors(session, relation, features, other.loss.sql, other.condition)
        yield OtherData(scored, totals.rows, totals.total / totals.rows, notes)


def _roles(dataset: Dataset) -> dict[str, str]:
    """The columns that the stored errors come from."""
    names = {role: getattr(dataset.options, role) for role in ("error", "label", "prediction")}
    return {role: name for role, name in names.items() if name is not None}


class _Plan:
    """Which columns to read. To keep the stored loss, another model's columns take the stored names."""

    def __init__(self, stored: Dataset, given: dict[str, Any], features: list[str], keeps_loss: bool) -> None:
        roles = _roles(stored)
        self._stored, self._keeps_loss = stored, keeps_loss
        self._sources = {roles[role]: str(name) for role, name in given.items()} if keeps_loss else {}
        self._new_prediction = self._sources.get(roles.get("prediction", ""))
        self._options = replace(stored.options, id=None) if keeps_loss else _merged(stored, given)
        self._purposes = dict.fromkeys(features, "which a slice uses")
        self._purposes |= dict.fromkeys(self._options.roles, "which the errors come from")
        if stored.loss.condition and self._options.label is None:
            self._purposes[roles["label"]] = f"which tells the rows that can have a {stored.loss.name} error"
        # A column whose name the filter holds may be read by it. DuckDB tells if one is missing.
        text = (stored.options.filter or "").casefold()
        self._optional = [name for name in stored.types if identifier(name)[1:-1].casefold() in text]

    @property
    def needed(self) -> dict[str, str]:
        return {self._source(name): purpose for name, purpose in self._purposes.items()}

    @property
    def types(self) -> dict[str, str]:
        """The stored ones, except for a new prediction, which may be of another kind."""
        known = self._stored.types
        types = {
            self._source(name): known[name] for name in (*self._optional, *self._purposes) if name in known
        }
        return {source: kind for source, kind in types.items() if source != self._new_prediction}

    def meets_other_kind_of_prediction(self, session: Session, extract: Extract) -> bool:
        """Named classes in place of numbers, or the reverse. The stored loss's SQL would misread them."""
        if self._new_prediction is None:
            return False
        name = find_column(self._new_prediction, extract.types, self.needed[self._new_prediction])
        is_text = Column(name, extract.types[name]).family == "text"
        if Column(name, self._stored.types[str(self._options.prediction)]).family == "text":
            return not is_text
        return (
            is_text
            and not session.rows("compare/holds_a_number", column=name, relation=extract.relation)[0][0]
        )

    def projection(self, extract: Extract) -> tuple[list[str], dict[str, str]]:
        found = {name: self._source(name) for name in self._optional if self._source(name) in extract.types}
        for name, purpose in self._purposes.items():
            found[name] = find_column(self._source(name), extract.types, purpose)
        columns = [f"{identifier(source)} AS {identifier(name)}" for name, source in found.items()]
        return columns, {name: extract.types[source] for name, source in found.items()}

    def dataset(self, types: dict[str, str], rows_where: RowsWhere, note: Callable[[str], None]) -> Dataset:
        options, loss = self._options, self._stored.loss
        if (name := self._new_prediction) is not None:
            note(f"The error is the stored {loss.name} loss, now of {name!r}; loss chooses another.")
        if not self._keeps_loss:
            options = respell(options, types)
            chosen = choose_loss(options, types, _rows_that_count(rows_where, all_of(options.filter)), note)
            loss = chosen if options.error is None else replace(chosen, condition=loss.condition)
        return Dataset(options, types, loss, [], [], [])

    def _source(self, name: str) -> str:
        return self._sources.get(name, name)


def _merged(stored: Dataset, given: dict[str, Any]) -> DataOptions:
    kept = {name: getattr(stored.options, name) for name in ("label", "prediction", "positive", "threshold")}
    inherited: dict[str, Any] = {} if "error" in given else kept | {"loss": stored.loss.name}
    return DataOptions(**(inherited | given), filter=stored.options.filter)


def _rows_that_count(rows_where: RowsWhere, condition: str | None) -> Backend:
    shown = " ".join((condition or "").split())
    try:
        if len(rows := rows_where(condition)):
            return rows
    except StatementError as error:
        if not condition:
            raise
        raise DataError(
            f"The stored filter {shown} does not apply to this data; give it the columns that the filter "
            f"reads. DuckDB says: {error.reason}"
        ) from error
    raise DataError(
        f"The data has no rows{f' that meet {shown}' if condition else ''}; expected one row per prediction. "
        "Check the extract."
    )
