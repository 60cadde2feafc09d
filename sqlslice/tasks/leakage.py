"""Finds columns that repeat the label, the prediction or the error, or that hold other predictions.

Predicting well is no sign of leakage: a column must match exactly, or behave as a prediction itself. Where
a strong feature could look the same, its name decides.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from sqlslice.backends.backend import Backend
from sqlslice.features.columns import Column
from sqlslice.measures.losses import Loss
from sqlslice.options import ERROR_SOURCES, DataOptions
from sqlslice.tasks.evidence import comparable
from sqlslice.tasks.mirrors import NumericColumns, Quantity, Sampled, are_one_to_one, is_rescaled
from sqlslice.tasks.model_outputs import OUTPUT_WORDS, ModelOutputs
from sqlslice.tasks.names import columns_of, has_word
from sqlslice.tasks.sample import sample_rows
from sqlslice.tasks.terms import as_list

_LABEL, _PREDICTION, _ERROR = (f"a copy or mirror of the {role}" for role in ("label", "prediction", "error"))
_OTHER_CLASS = "the probability of another class"
_MODEL_OUTPUT = "probabilities or predictions of this or another model"

_ERROR_WORDS = re.compile(
    r"err(or)?|loss|wrong|right|(in)?correct|mistake|miss|hit|match|misclassified|acc(uracy)?|pass(ed)?"
    r"|fail(ed)?|ok"
)
_OUTCOMES = re.compile(r"[tf][pn]|(true|false).?(positive|negative)")
# The probabilities of at most this many classes are compared with other columns.
_COMPARED_CLASSES = 20


def find_leakage(
    options: DataOptions,
    types: Mapping[str, str],
    loss: Loss,
    columns: Sequence[Column],
    rows: Backend,
    rows_where: Callable[[str], Backend],
) -> dict[str, str]:
    """The names of leaking columns, each with what it holds. `rows_where` selects among `rows`."""
    if not columns:
        return {}
    roles = [column for name in ERROR_SOURCES for column in columns_of(options, types, name)]
    terms = _terms(loss, roles[: len(roles) - len(options.texts("baseline", "weight"))])
    values = list(dict.fromkeys([*terms.values(), *(column.sql for column in columns)]))
    sampled = sample_rows(values, [*roles, *columns], rows, rows_where)
    sample = {sql: Sampled(sql, column) for sql, column in zip(values, sampled, strict=True)}
    suspects = {column.name: sample[column.sql] for column in columns}
    measured = {name: sample[sql] for name, sql in terms.items()}
    with np.errstate(all="ignore"):
        copies = _Copies(loss, measured, suspects)
        leaks = copies.exact_leaks()
        renamings = [(name, *found) for name in suspects for found in copies.renamings(name)]
        if task := loss.task:
            outputs = ModelOutputs(task, roles[1].name, measured, suspects)
            leaks |= dict.fromkeys(outputs.other_classes, _OTHER_CLASS)
            leaks |= {name: _MODEL_OUTPUT for name in suspects if name not in leaks and outputs.include(name)}
    confirmed = are_one_to_one([(suspects[name].sql, role.sql) for name, role, _ in renamings], rows)
    for (name, _, reason), holds in reversed(list(zip(renamings, confirmed, strict=True))):
        if holds:  # of several reasons, the first is given
            leaks[name] = reason
    return {name: leaks[name] for name in suspects if name in leaks}


def _terms(loss: Loss, roles: Sequence[Column]) -> dict[str, str]:
    """The SQL of what a column could repeat."""
    terms, task = {"error": loss.sql}, loss.task
    if task is None:
        return terms
    label, *predictions = roles
    if task.label_kind == "number":
        return terms | task.terms
    terms |= {
        name: sql for name, sql in task.terms.items() if name in ("is_wrong", "label", "label_probability")
    }
    if task.label_kind == "class":
        terms["label_class"] = comparable(label)
        is_class = task.prediction_kind == "class"
        terms["predicted_class"] = comparable(predictions[0]) if is_class else task.terms["predicted_class"]
    if task.prediction_kind in ("probability", "score"):
        terms["prediction"] = comparable(predictions[0])
    if task.prediction_kind == "probabilities":
        values = as_list(predictions)
        terms["confidence"] = f"list_max({values})"
        places = range(1, min(len(task.classes), _COMPARED_CLASSES) + 1)
        terms |= {f"prediction {place}": f"{values}[{place}]" for place in places}
    return terms


class _Copies:
    """A sample of the labels, predictions and errors, against which the suspects are compared."""

    def __init__(self, loss: Loss, terms: dict[str, Sampled], suspects: dict[str, Sampled]) -> None:
        self._terms, self._suspects = terms, suspects
        self._kind = task.prediction_kind if (task := loss.task) else None
        self._predictions = [each.numbers for name, each in terms.items() if name.startswith("prediction")]

    def exact_leaks(self) -> dict[str, str]:
        """The columns that name each row's outcome or repeat a number, each with what it holds."""
        varied = {name: column for name, column in self._suspects.items() if column.has_values(3)}
        numeric = [column for column in varied.values() if column.is_numeric]
        reasons: dict[Sampled, str] = {}  # of several reasons, the first is given
        if "is_wrong" in self._terms:
            few = (each for each in varied.values() if not each.is_numeric and not each.has_values(5))
            reasons = {column: _ERROR for column in few if _holds(column, _OUTCOMES)}
        if numeric:
            together = NumericColumns.of(numeric)
            for reason, quantity in self._quantities().items():
                reasons = dict.fromkeys(quantity.copies_among(together), reason) | reasons
        if self._kind == "number":
            rescaled = (column for column in numeric if is_rescaled(column, self._terms["label"]))
            reasons = dict.fromkeys(rescaled, _LABEL) | reasons
        return {name: reasons[column] for name, column in varied.items() if column in reasons}

    def renamings(self, name: str) -> Iterator[tuple[Sampled, str]]:
        """What the column matches class for class in the sample."""
        column, terms = self._suspects[name], self._terms
        if "label_class" in terms and column.pairs_with(terms["label_class"]):
            yield terms["label_class"], _LABEL
        wrong = terms.get("is_wrong", terms["error"])
        if (
            not wrong.has_values(3)
            and column.pairs_with(wrong)
            and wrong.names <= {"0", "1"}
            and (column.names <= {"0", "1"} or _holds(column, _ERROR_WORDS) or has_word(name, _ERROR_WORDS))
        ):
            yield wrong, _ERROR
        if (
            "predicted_class" in terms
            and column.pairs_with(terms["predicted_class"])
            and (has_word(name, OUTPUT_WORDS) or self._follows_from_prediction(column))
        ):
            yield terms["predicted_class"], _PREDICTION

    def _follows_from_prediction(self, column: Sampled) -> bool:
        """The other reading is that the model decides by this one feature."""
        if self._kind in ("probability", "score"):
            # Such a feature would leave a gap between the two groups of scores.
            low, high = sorted(
                (self._predictions[0][column.codes == code] for code in (0, column.distinct - 1)), key=np.mean
            )
            return bool(high.min() - low.max() < 0.05 * (high.max() - low.min())) or (
                not column.is_numeric and column.names <= self._terms["label_class"].names
            )
        # A copy spells classes as the label does, or as a copy of the label does, or numbers them.
        numbers = set(map(str, range(-1, column.distinct + 1)))
        return any(column.names <= names for names in (numbers, *(twin.names for twin in self._label_copies)))

    @cached_property
    def _label_copies(self) -> list[Sampled]:
        labels = self._terms["label_class"]
        return [labels, *(each for each in self._suspects.values() if each.pairs_with(labels))]

    def _quantities(self) -> dict[str, Quantity]:
        terms, error = self._terms, self._terms["error"].numbers
        errors = [error, -error, 1 - error, 100 * error, 100 - 100 * error, np.sqrt(error), error**2]
        predictions = [form for each in self._predictions for form in (each, -each)]
        for each in self._predictions:
            if self._kind == "number":
                predictions += [np.log(each), np.log1p(each), np.exp(each), np.expm1(each)]
            else:
                odds = np.log(each / (1 - each))
                predictions += [1 - each, 100 * each, each / 100, 100 - each, np.log(each), odds, -odds]
                predictions += [np.maximum(each, 1 - each), 1 / (1 + np.exp(-each))]
        if "confidence" in terms:
            predictions.append(terms["confidence"].numbers)
        if "label_probability" in terms:
            given = terms["label_probability"].numbers
            errors += [given, 1 - given, (1 - given) ** 2, -np.log(given)]
        quantities = {}
        if "label" in terms and "prediction" in terms:
            label, prediction = terms["label"].numbers, terms["prediction"].numbers
            residual = label - prediction
            errors += [residual, -residual, abs(residual), residual**2]
            if self._kind == "number":
                ratios = [sign * residual / label for sign in (1, -1, 100, -100)]
                errors += [*ratios, abs(ratios[0]), abs(ratios[2]), label / prediction, prediction / label]
                quantities[_LABEL] = Quantity([label, -label])
        if predictions:
            quantities[_PREDICTION] = Quantity(predictions)
        # An error may have been computed before the label and the prediction were rounded.
        return quantities | {_ERROR: Quantity(errors, slack=0.03 if self._kind else 0)}


def _holds(column: Sampled, words: re.Pattern[str]) -> bool:
    return all(words.fullmatch(value.casefold()) for value in column.names)
