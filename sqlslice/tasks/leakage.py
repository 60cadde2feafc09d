"""Finds columns that repeat the label, the prediction or the error, or that hold other predictions.

Predicting well is no sign of leakage: a column must match exactly, or behave as a prediction itself. Where
a strong feature could look the same, its name decides.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend
from sqlslice.features.columns import Column
from sqlslice.measures.losses import Loss
from sqlslice.options import ERROR_SOURCES, DataOptions
from sqlslice.tasks.evidence import comparable
from sqlslice.tasks.mirrors import MANY_VALUES, Quantity, Sampled, are_one_to_one, is_rescaled
from sqlslice.tasks.names import columns_of
from sqlslice.tasks.positive import words_of
from sqlslice.tasks.sample import sample_rows
from sqlslice.tasks.terms import as_list

_LABEL, _PREDICTION, _ERROR = (f"a copy or mirror of the {role}" for role in ("label", "prediction", "error"))
_OTHER_CLASS = "the probability of another class"
_MODEL_OUTPUT = "probabilities or predictions of this or another model"

_OUTPUT_WORDS = re.compile(
    r"p|prob(a|s|ability)?|preds?|predict(ed|ions?)?|y?hat|forecast|guess|logits?|conf(idence)?|model"
    r"|champion|challenger|baseline"
)
_SCORE_WORDS = re.compile(r"scores?")
_ERROR_WORDS = re.compile(
    r"err(or)?|loss|wrong|right|(in)?correct|mistake|miss|hit|match|misclassified|acc(uracy)?|pass(ed)?"
    r"|fail(ed)?|ok"
)
_OUTCOMES = re.compile(r"[tf][pn]|(true|false).?(positive|negative)")
# The probabilities of at most this many classes are compared with other columns.
_COMPARED_CLASSES = 20
_ENOUGH_ROWS = 30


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
    terms = _terms(loss, roles)
    values = list(dict.fromkeys([*terms.values(), *(column.sql for column in columns)]))
    sampled = sample_rows(values, [*roles, *columns], rows, rows_where)
    sample = {sql: Sampled(sql, column) for sql, column in zip(values, sampled, strict=True)}
    suspects = {column.name: sample[column.sql] for column in columns}
    with np.errstate(all="ignore"):
        roles_sampled = _Roles(loss, {name: sample[sql] for name, sql in terms.items()}, suspects)
        leaks = {name: reason for name in suspects if (reason := roles_sampled.numeric_leak(name))}
        renamings = [(name, *found) for name in suspects for found in roles_sampled.renamings(name)]
    confirmed = are_one_to_one([(suspects[name].sql, role.sql) for name, role, _ in renamings], rows)
    for (name, _, reason), holds in zip(renamings, confirmed, strict=True):
        if holds:
            leaks.setdefault(name, reason)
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


class _Roles:
    """A sample of the labels, predictions and errors, against which the suspects are compared."""

    def __init__(self, loss: Loss, terms: dict[str, Sampled], suspects: dict[str, Sampled]) -> None:
        self._terms, self._suspects = terms, suspects
        self._kind = task.prediction_kind if (task := loss.task) else None
        self._predictions = [each.numbers for name, each in terms.items() if name.startswith("prediction")]

    def numeric_leak(self, name: str) -> str | None:
        column = self._suspects[name]
        if 2 < column.distinct <= 4 and "is_wrong" in self._terms and _holds(column, _OUTCOMES):
            return _ERROR
        if not column.is_numeric or column.distinct < 3:
            return None
        if name in self._other_classes:
            return _OTHER_CLASS
        for reason, quantity in self._quantities.items():
            if quantity.is_copied_by(column):
                return reason
        if self._kind == "number" and is_rescaled(column, self._label_forms):
            return _LABEL
        return _MODEL_OUTPUT if len(column.codes) >= _ENOUGH_ROWS and self._is_model_output(name) else None

    def renamings(self, name: str) -> Iterator[tuple[Sampled, str]]:
        """What the column matches class for class in the sample."""
        column, terms = self._suspects[name], self._terms
        if "label_class" in terms and column.pairs_with(terms["label_class"]):
            yield terms["label_class"], _LABEL
        wrong = terms.get("is_wrong", terms["error"])
        if (
            wrong.distinct <= 2
            and column.pairs_with(wrong)
            and wrong.names <= {"0", "1"}
            and (column.names <= {"0", "1"} or _holds(column, _ERROR_WORDS) or _has(name, _ERROR_WORDS))
        ):
            yield wrong, _ERROR
        if (
            "predicted_class" in terms
            and column.pairs_with(terms["predicted_class"])
            and (_has(name, _OUTPUT_WORDS) or self._follows_from_prediction(column))
        ):
            yield terms["predicted_class"], _PREDICTION

    def _follows_from_prediction(self, column: Sampled) -> bool:
        """The other reading is that the model decides by this one feature."""
        labels = self._terms["label_class"]
        if self._kind in ("probability", "score"):
            # Such a feature would leave a gap between the two groups of scores.
            low, high = sorted(
                (self._predictions[0][column.codes == code] for code in (0, column.distinct - 1)), key=np.mean
            )
            return bool(high.min() - low.max() < 0.05 * (high.max() - low.min())) or (
                not column.is_numeric and column.names <= labels.names
            )
        # A copy spells classes as the label does, or as a copy of the label does, or numbers them.
        twins = [labels, *(each for each in self._suspects.values() if each.pairs_with(labels))]
        return column.is_numeric or any(column.names <= twin.names for twin in twins)

    @cached_property
    def _label_forms(self) -> list[Array]:
        label = self._terms["label"].numbers
        return [label, np.log(label), np.log1p(label)]

    @cached_property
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

    @cached_property
    def _other_classes(self) -> list[str]:
        """The columns that add up to 1 with a single probability."""
        names = [name for name, column in self._suspects.items() if column.is_probability]
        if self._kind != "probability" or not names or len(self._predictions[0]) < len(names) + MANY_VALUES:
            return []
        values = np.nan_to_num(np.stack([self._suspects[name].numbers for name in names], axis=1))
        rest = np.nan_to_num(1 - self._predictions[0])
        parts = np.linalg.lstsq(values, rest, rcond=None)[0] > 0.5
        misfit = abs(values[:, parts].sum(axis=1) - rest).max()
        fits = misfit <= min(0.0051 * (parts.sum() + 1), rest.std() / 4)
        return [name for name, part in zip(names, parts, strict=True) if part and fits]

    def _is_model_output(self, name: str) -> bool:
        column, named = self._suspects[name], _has(name, _OUTPUT_WORDS)
        if self._kind == "class":
            return self._explains_classes(column, named)
        if self._kind == "number":
            correlation, gap = _agreement(column.numbers, self._predictions[0]) if named else (0, 0)
            return correlation > 0.8 and gap < 0.3
        if not column.is_probability:
            return False
        if self._kind == "score":
            return named and abs(_agreement(column.numbers, self._predictions[0])[0]) > 0.7
        siblings = [self._suspects[other].numbers for other in self._other_classes]
        for prediction in [*self._predictions, *siblings]:
            for values in (column.numbers, 1 - column.numbers):
                correlation, gap = _agreement(values, prediction)
                if named and (correlation > 0.8 or (correlation > 0.3 and gap < 0.6)):
                    return True
                if correlation > 0.5 and gap < (0.3 if _has(name, _SCORE_WORDS) else 0.1):
                    return True
        return False

    def _explains_classes(self, column: Sampled, named: bool) -> bool:
        """Beside predicted classes: whether it is a probability or score that they were derived from."""
        predicted, values = self._terms["predicted_class"], column.numbers
        if not (named or column.is_probability) or np.isnan(values).any() or predicted.distinct < 2:
            return False
        if predicted.distinct == 2:
            low, high = sorted((values[predicted.codes == code] for code in (0, 1)), key=np.mean)
            if low.max() <= high.min() and (named or low.max() <= 0.5 <= high.min()):
                return True
        if not (named and column.is_probability):
            return False
        means = np.bincount(predicted.codes, values) / np.bincount(predicted.codes)
        is_confidence = values.min() >= 1 / max(predicted.distinct, self._terms["label_class"].distinct)
        by_chance = predicted.distinct / len(values)
        return bool(
            means[predicted.codes].var() / values.var() > 0.25 + by_chance
            or (is_confidence and _agreement(values, self._terms["is_wrong"].numbers)[0] < -0.1)
        )


def _agreement(values: Array, prediction: Array) -> tuple[float, float]:
    """Their correlation, and how far the values are from estimating the prediction without bias.

    The latter is the mean gap between the two in each fifth of the values, over the values' mean deviation.
    """
    known = np.isfinite(values + prediction)
    if known.sum() < _ENOUGH_ROWS:
        return 0.0, np.inf
    values, prediction = values[known], prediction[known]
    centred, other = values - values.mean(), prediction - prediction.mean()
    correlation = float(centred @ other / np.sqrt((centred @ centred) * (other @ other)))
    if not correlation > 0:
        return correlation, np.inf
    fifths = np.sort(values).searchsorted(values) * 5 // len(values)
    return correlation, float(abs(np.bincount(fifths, values - prediction)).sum() / abs(centred).sum())


def _has(name: str, words: re.Pattern[str]) -> bool:
    return any(map(words.fullmatch, words_of(name)))


def _holds(column: Sampled, words: re.Pattern[str]) -> bool:
    return all(words.fullmatch(value.casefold()) for value in column.names)
