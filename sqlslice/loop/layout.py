"""Which columns a loop uses, in which types, and what is predicted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlslice.errors import DataError, OptionError
from sqlslice.features.columns import Column
from sqlslice.loop.task import Task
from sqlslice.measures.losses import LOSSES
from sqlslice.tailoring.columns import RESERVED
from sqlslice.tasks.names import find_column

_KINDS = {"integer": "number", "float": "number", "time": "date", "boolean": "category", "text": "category"}


@dataclass(frozen=True)
class Layout:
    types: dict[str, str]  # of the features, the target and the id
    kinds: dict[str, str]  # of the features
    target: str
    id: str | None

    @property
    def content(self) -> dict[str, str]:
        """The columns that a model sees or predicts."""
        return {name: self.types[name] for name in (*self.kinds, self.target)}


def choose_layout(task: Task, found: Mapping[str, str], note: Callable[[str], None]) -> Layout:
    """Choose the columns' roles and types from the training data's types (`found`), never the test data's."""
    found = dict(found)
    target = find_column(task.target, found, "named by target")
    key = None if task.id is None else find_column(task.id, found, "named by id")
    declared: Mapping[str, str] = task.features or _usable(found, (target, key), note)
    kinds = {find_column(name, found, "named by features"): kind for name, kind in declared.items()}
    if target in kinds or target == key:
        raise OptionError(f"The target {target!r} is also a feature or the id. Give it one role.")
    if not kinds:
        raise DataError("There is no column to learn from. Add features to the data.")
    for name in (*kinds, target):
        if Column(name, found[name]).family is None:
            raise DataError(f"The column {name!r} is of type {found[name]}; expected numbers, text or dates.")
    kinds = {name: _kind(name, found) if kind == "auto" else kind for name, kind in kinds.items()}
    types = {name: _sql_type(Column(name, found[name]), kind) for name, kind in kinds.items()}
    is_number = task.problem == "regression" or (task.loss and LOSSES[task.loss].reads == "numbers")
    types[target] = _sql_type(Column(target, found[target]), "number" if is_number else "category")
    if key is not None:
        types.setdefault(key, "BIGINT" if Column(key, found[key]).family == "integer" else found[key])
    if reserved := [name for name in types if name.lower().startswith(RESERVED)]:
        raise DataError(f"The columns {reserved} start with {RESERVED!r}, which sqlslice uses. Rename them.")
    return Layout(types, kinds, target, key)


def _usable(
    found: dict[str, str], roles: Sequence[str | None], note: Callable[[str], None]
) -> dict[str, str]:
    names = [name for name in found if name not in roles]
    if nested := [name for name in names if Column(name, found[name]).family is None]:
        note(f"The columns {nested} hold no numbers, text or dates, and are left out.")
    return {name: "auto" for name in names if name not in nested}


def _kind(name: str, found: dict[str, str]) -> str:
    return _KINDS[str(Column(name, found[name]).family)]


def _sql_type(column: Column, kind: str) -> str:
    """Wide enough for rows that are bought later."""
    if kind == "date":
        return column.sql_type if column.family == "time" else "TIMESTAMP"
    if kind == "category" and column.family in ("integer", "boolean"):
        return "BIGINT" if column.family == "integer" else "BOOLEAN"
    if column.sql_type == "INTERVAL":
        return "INTERVAL"
    return "DOUBLE" if kind == "number" or column.is_number else "VARCHAR"
