"""Decides how a row's error is computed, and which rows count."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.errors import DataError, OptionError
from sqlslice.execution.templates import identifier, literal, render
from sqlslice.features.columns import Column, keys_of
from sqlslice.options import DataOptions

_MAX_CLASSES = 20
_LISTED_VALUES = 1000


@dataclass(frozen=True)
class Loss:
    name: str | None  # None if the errors come as a column
    sql: str
    condition: str | None = None  # the rows that can have this kind of error
    compares_classes: bool = False


class Values(NamedTuple):
    """What a label or prediction column holds."""

    some: frozenset[Any]  # all of its values, unless there are more than _LISTED_VALUES
    whole: bool
    within_unit: bool

    @property
    def are_words(self) -> bool:
        return bool(self.some) and pl.Series(list(self.some)).cast(pl.Float64, strict=False).is_null().all()

    def __str__(self) -> str:
        shown = [
            _class_name(value) if isinstance(value, float) else repr(value) for value in sorted(self.some)[:8]
        ]
        return "{" + ", ".join(shown) + (", …}" if len(self.some) > 8 else "}")


class _ListValues(ColumnAggregate[list[Values]]):
    def __init__(self, columns: list[Column]) -> None:
        self.columns = [
            f"CAST({column.sql} AS {'DOUBLE' if _is_numeric(column) else 'VARCHAR'})" for column in columns
        ]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> list[Values]:
        return [self._values(column) for column in chunk.columns]

    def merge(self, first: list[Values], second: list[Values]) -> list[Values]:
        return [
            Values(
                frozenset(sorted(a.some | b.some)[: _LISTED_VALUES + 1]),
                a.whole and b.whole,
                a.within_unit and b.within_unit,
            )
            for a, b in zip(first, second, strict=True)
        ]

    @staticmethod
    def _values(column: pa.ChunkedArray) -> Values:
        if not pa.types.is_floating(column.type):
            return Values(
                frozenset(column.unique().drop_null()[: _LISTED_VALUES + 1].to_pylist()), True, False
            )
        keys = keys_of(column)[0]
        values = np.unique(keys[: 8 * _LISTED_VALUES])
        if len(values) <= _LISTED_VALUES:  # else there is no need to sort them all
            values = np.unique(keys)
        whole, within_unit = (keys == np.floor(keys)).all(), ((keys >= 0) & (keys <= 1)).all()
        return Values(frozenset(values[: _LISTED_VALUES + 1].tolist()), bool(whole), bool(within_unit))


def choose_loss(
    options: DataOptions, types: Mapping[str, str], rows: Backend, note: Callable[[str], None]
) -> Loss:
    if options.error is not None:
        _require_numbers(Column(options.error, types[options.error]), "error")
        return Loss(None, f"TRY_CAST({identifier(options.error)} AS DOUBLE)")
    label, prediction = (Column(str(name), types[str(name)]) for name in (options.label, options.prediction))
    labels, predictions = rows.aggregate_columns(_ListValues([label, prediction]))
    name = options.loss or _infer(label, prediction, labels, predictions)
    if options.loss is None:
        note(
            f"The error is the {name} loss of {prediction.name!r} against {label.name!r}; loss chooses "
            "another."
        )
    score = f"TRY_CAST({prediction.sql} AS DOUBLE)"
    terms = {"loss": name, "label": label.sql, "prediction": prediction.sql, "score": score}
    if name in ("squared", "absolute"):
        _require_numbers(label, "label")
        _require_numbers(prediction, "prediction")
        if predictions.are_words:
            raise DataError(
                f"The {name} loss needs numbers, but the prediction {prediction.name!r} holds {predictions} "
                f"and the label {label.name!r} holds {labels}. Check that the two are not swapped."
            )
        return Loss(name, _expression("tasks/loss", **terms, **dict.fromkeys(_CLASS_TERMS, "")))
    return _Classes(label, prediction, labels, predictions).loss(name, options, terms, note)


_CLASS_TERMS = ("label_class", "predicted_class", "positive", "threshold", "scored")


@dataclass(frozen=True)
class _Classes:
    """Labels that are classes, against predicted classes or scores for one class."""

    label: Column
    prediction: Column
    labels: Values
    predictions: Values

    def loss(
        self, name: str, options: DataOptions, terms: dict[str, str], note: Callable[[str], None]
    ) -> Loss:
        classes = {_class_name(value) for value in self.labels.some}
        scored = name == "log" or not self.predictions.whole
        if scored:
            _require_numbers(self.prediction, "prediction")
        self._check(name, classes, scored, options)
        positive = self._positive(classes, options.positive)
        if options.positive is None and (scored or name != "zero-one"):
            note(f"The positive class is {positive!r}; positive chooses the other.")
        as_number = _is_numeric(self.label) and (scored or _is_numeric(self.prediction))
        quote = (lambda text: f"{literal(text)}::DOUBLE") if as_number else literal
        label_class, predicted_class = (
            _comparable(column, as_number) for column in (self.label, self.prediction)
        )
        sql = _expression(
            "tasks/loss",
            **terms,
            label_class=label_class,
            predicted_class=predicted_class,
            positive=quote(positive),
            classes=[quote(text) for text in sorted(classes)] if len(classes) == 2 else [],
            threshold=f"'{float(options.threshold)!r}'::DOUBLE",
            scored=scored,
            binary=len(classes) <= 2,
            numeric=self.prediction.is_number,
            label_is_float=self.label.family == "float",
        )
        # A row without a label stays in, so that it is refused and not lost.
        side = {"false-positive": "<>", "false-negative": "="}.get(name)
        condition = side and f"({label_class} {side} {quote(positive)}) IS NOT FALSE"
        return Loss(name, sql, condition, compares_classes=name == "zero-one" and not scored)

    def _check(self, name: str, classes: set[str], scored: bool, options: DataOptions) -> None:
        if len(classes) > 2 and options.positive is None and (scored or name != "zero-one"):
            raise DataError(
                f"The {name} loss of {self.prediction.name!r} needs two classes, but {self.label.name!r} "
                f"holds {self.labels}. Name one class with positive, or choose another loss."
            )
        if name == "log" and not self.predictions.within_unit:
            raise DataError(
                f"The log loss needs probabilities from 0 to 1, but {self.prediction.name!r} holds "
                f"{self.predictions}. Give probabilities, or choose another loss."
            )
        predicted = {_class_name(value) for value in self.predictions.some}
        if (
            not scored
            and predicted
            and classes
            and not predicted & classes
            and len(predicted) <= _LISTED_VALUES
        ):
            raise _mismatch(self.label.name, self.labels, self.prediction.name, self.predictions)

    def _positive(self, classes: set[str], given: object) -> str:
        if given is None:
            return "1" if classes <= {"0", "1"} else _class_name(max(self.labels.some))
        positive = _class_name(given)
        if positive not in classes and not (len(classes) == 1 and classes | {positive} == {"0", "1"}):
            raise OptionError(
                f"positive is {given!r}; expected a value of {self.label.name!r}: {self.labels}."
            )
        return positive


def all_predictions_differ(options: DataOptions, types: Mapping[str, str], rows: Backend) -> DataError:
    label, prediction = (Column(str(name), types[str(name)]) for name in (options.label, options.prediction))
    labels, predictions = rows.aggregate_columns(_ListValues([label, prediction]))
    return _mismatch(label.name, labels, prediction.name, predictions)


def _mismatch(label: str, labels: Values, prediction: str, predictions: Values) -> DataError:
    return DataError(
        f"Every prediction differs from its label: {label!r} holds {labels} and {prediction!r} holds "
        f"{predictions}. Spell the classes the same way in both columns."
    )


def _infer(label: Column, prediction: Column, labels: Values, predictions: Values) -> str:
    classes = {_class_name(value) for value in labels.some}
    if (len(classes) == 2 or classes <= {"0", "1"}) and predictions.within_unit and not predictions.whole:
        return "log"
    few_whole_numbers = all(
        values.whole and len(values.some) <= _MAX_CLASSES for values in (labels, predictions)
    )
    # Text among many numeric labels is a flaw in the data, and not a class.
    names_classes = not label.is_number or (not prediction.is_number and len(classes) <= _MAX_CLASSES)
    return "zero-one" if few_whole_numbers or names_classes else "squared"


def _is_numeric(column: Column) -> bool:
    return column.is_number or column.family == "boolean"


def _require_numbers(column: Column, role: str) -> None:
    # Text passes here: the check of the errors then names the first value that is no number.
    if not _is_numeric(column) and column.family != "text":
        raise DataError(f"The {role} column {column.name!r} is of type {column.sql_type}; expected numbers.")


def _comparable(column: Column, as_number: bool) -> str:
    if as_number:
        return f"CAST({column.sql} AS DOUBLE)"
    return _expression("tasks/class_name", text=f"CAST({column.sql} AS VARCHAR)")


def _class_name(value: object) -> str:
    """As sql/tasks/class_name.sql spells it."""
    text = str(value)
    return {"true": "1", "false": "0"}.get(text.lower()) or re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _expression(step: str, **terms: object) -> str:
    return "(" + render(step, **terms).partition("\n")[2] + ")"
