"""Opens other data as the stored rows were opened: the same types, filter and loss."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from sqlslice.backends.backend import Backend
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.duckdb import DuckDBBackend
from sqlslice.errors import DataError
from sqlslice.execution.session import Session, StatementError
from sqlslice.execution.templates import identifier
from sqlslice.features.columns import Column
from sqlslice.measures.losses import LOSSES
from sqlslice.measures.task import Task
from sqlslice.options import ERROR_SOURCES, DataOptions, split_options
from sqlslice.readers import ReadOptions, open_data
from sqlslice.storage.conditions import no_rows
from sqlslice.storage.dataset import Dataset
from sqlslice.tasks.evidence import class_name
from sqlslice.tasks.fields import columns_and_fields
from sqlslice.tasks.loss import check_loss_options, choose_loss, describe_loss
from sqlslice.tasks.names import columns_of, find_column, likely_columns, respell
from sqlslice.tasks.setup import RowsWhere, Setup, Source, all_of, check_errors


@dataclass
class ErrorOptions:
    """Where the errors of another model come from. What is not given is as it was at load."""

    error: str | None = None
    correct: str | None = None
    label: str | None = None
    prediction: str | Sequence[str] | None = None
    loss: str | None = None
    positive: object = None
    threshold: float | None = None
    classes: Sequence[object] | None = None
    baseline: str | Sequence[str] | None = None
    weight: str | None = None


class OtherData(NamedTuple):
    setup: Setup  # its columns are the stored features that the data has
    types: dict[str, str]


@contextmanager
def open_other(
    session: Session,
    dataset: Dataset,
    data: object,
    features: list[str],
    options: Mapping[str, Any],
    searched: bool,
) -> Iterator[OtherData]:
    """`features` are the stored columns that the slices read. Data to be `searched` brings its others too."""
    reading, errors = split_options(options, ReadOptions, ErrorOptions)
    given = {name: value for name, value in vars(errors).items() if value is not None}
    chosen, loss = _merged(dataset, given) if given else replace(dataset.options, id=None), dataset.loss
    purposes = dict.fromkeys(features, "which a slice uses")
    if not given:
        purposes |= dict.fromkeys(chosen.roles, "which the errors come from")
    elif loss.name and loss.condition and chosen.label is None:
        purpose = f"which tells the rows that can have a {loss.name} error"
        purposes |= dict.fromkeys(dataset.options.sources("label"), purpose)
    # A column whose name the filter holds may be read by it. DuckDB tells if one is missing.
    text = (chosen.filter or "").casefold()
    filtered = [name for name in dataset.types if identifier(name)[1:-1].casefold() in text]
    if searched:
        filtered += [
            *dataset.feature_types,
            *(each.column.source for each in dataset.features if each.use == "grouping"),
        ]
    named, stored_types = [*purposes, *likely_columns(chosen)], _types(dataset, given, [*purposes, *filtered])
    with ExitStack() as stack:
        extract = stack.enter_context(
            open_data(session, data, reading, named=named, types=stored_types, fallback=dataset.reading)
        )
        if given:
            chosen = respell(chosen, session, extract.relation, extract.types)
        columns = {name: Column(name, kind) for name, kind in extract.types.items()}
        columns |= _replacements(dataset.options, chosen, extract.types)
        for name, purpose in purposes.items():
            find_column(name, columns, purpose)
        read = {name: columns[name] for name in (*filtered, *purposes, *chosen.roles) if name in columns}
        selected = [
            f"{each.expression or identifier(each.name)} AS {identifier(name)}" for name, each in read.items()
        ]
        relation = session.subquery("execution/select", columns=selected, relation=extract.relation)
        if extract.costly:
            relation = stack.enter_context(session.temporary("execution/select", relation=relation))
        types, notes = {name: column.sql_type for name, column in read.items()}, list(extract.notes)
        context = stack.enter_context(ExecutionContext(session.sibling()))
        rows_where = partial(DuckDBBackend, session, context, relation, types)
        if given:
            earlier = None if "classes" in given else _stored_task(dataset)
            new = choose_loss(chosen, types, _rows_that_count(rows_where, all_of(chosen.filter)), earlier)
            notes.insert(0, describe_loss(chosen, new, stored="loss" not in given and new.name == loss.name))
            loss = (
                new if chosen.label is not None or not loss.name else replace(new, condition=loss.condition)
            )
        condition = all_of(chosen.filter, loss.condition)
        rows = _rows_that_count(rows_where, condition)
        check_errors(chosen, types, loss, rows, whole_table=True)
        stored = {feature.name for feature in dataset.features if feature.use in ("any", "fixed")}
        outputs = chosen.sources("error", "correct", "prediction", "baseline", "weight")
        sliced = [
            each
            for each in columns_and_fields(types).values()
            if each.name in stored and each.name not in outputs
        ]
        binning = {
            name: getattr(dataset.options, name) for name in ("categorical", "bins", "binning", "group")
        }
        chosen = replace(chosen, borders=dataset.given_borders, features=list(stored), **binning)
        yield OtherData(Setup(chosen, replace(loss, condition=None), sliced, rows, notes), types)


def stored_source(
    session: Session, dataset: Dataset, rows_where: RowsWhere, options: Mapping[str, Any]
) -> Source:
    """The stored rows as they were loaded, apart from the ErrorOptions among `options`."""
    [errors] = split_options(options, ErrorOptions)
    given = {name: value for name, value in vars(errors).items() if value is not None}
    relation = no_rows(session, dataset.types)
    merged = _merged(dataset, given)
    chosen = replace(dataset.options, **{name: getattr(merged, name) for name in vars(errors)})
    chosen = respell(replace(chosen, borders=dataset.given_borders), session, relation, dataset.types)
    if dataset.options.classes and not given.keys() & {"classes", "prediction", "error", "correct"}:
        chosen.classes = dataset.options.classes
    return Source(
        session, chosen, dataset.types, rows_where, (), None if "classes" in given else _stored_task(dataset)
    )


def _merged(stored: Dataset, given: dict[str, Any]) -> DataOptions:
    """The given options, with the stored columns and loss where those are not replaced."""
    inherited: dict[str, Any] = {"weight": stored.options.weight}
    # A baseline is of the same kind as what it is compared with.
    kind = next((name for name in ("error", "correct", "prediction") if name in given), None)
    if kind is None or getattr(stored.options, kind) is not None:
        inherited["baseline"] = stored.options.baseline
    if not given.keys() & {"error", "correct"}:
        names = ("label", "prediction") if given.keys() & {"label", "prediction"} else ERROR_SOURCES
        inherited |= {name: getattr(stored.options, name) for name in names}
        if stored.loss.name and ("threshold" not in given or LOSSES[stored.loss.name].reads == "decisions"):
            inherited["loss"] = stored.loss.name
    options = DataOptions(**(inherited | given), filter=stored.options.filter)
    check_loss_options(options)
    return options


def _stored_task(stored: Dataset) -> Task | None:
    """Format version 1 stored only the options, and a threshold of 0.5 where none was given."""
    options = stored.options
    if stored.loss.task or options.label is None:
        return stored.loss.task
    threshold = None if options.threshold in (None, 0.5) else options.threshold
    positive = None if options.positive is None else class_name(options.positive)
    return Task("class", "probability" if 0 < (threshold or 0.5) < 1 else "score", [], positive, threshold)


def _types(stored: Dataset, given: dict[str, Any], names: list[str]) -> dict[str, str]:
    """The stored types of the columns to read. Another model's output, and nested values, keep their own."""
    outputs = stored.options.model_outputs if given.keys() & {"error", "correct", "prediction"} else []
    types = {name: stored.types.get(name) for name in (*names, *stored.options.sources(*ERROR_SOURCES))}
    types = {name: kind for name, kind in types.items() if name not in outputs}
    if isinstance(label := given.get("label"), str):
        types[label] = stored.types.get(str(stored.options.label))
    return {name: kind for name, kind in types.items() if kind and Column(name, kind).family}


def _replacements(stored: DataOptions, chosen: DataOptions, types: Mapping[str, str]) -> dict[str, Column]:
    """What stands in for a stored label, prediction or error where the filter or a slice reads that."""
    replacements = {}
    for name in ERROR_SOURCES:
        old = stored.texts(name)
        if (
            len(old) == len(chosen.texts(name)) == 1
            and not stored.expression(old[0])
            and old[0] not in chosen.roles
        ):
            [replacements[old[0]]] = columns_of(chosen, types, name)
    return replacements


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
