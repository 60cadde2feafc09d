"""Tells from a sample whether a column is a model's output, though no exact copy of the prediction."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array
from sqlslice.measures.task import Task
from sqlslice.tasks.mirrors import MANY_VALUES, Sampled
from sqlslice.tasks.names import has_word, words_of

OUTPUT_WORDS = re.compile(
    r"p|prob(a|s|ability)?|preds?|predict(ed|ions?)?|y?hat|forecast|guess|logits?|conf(idence)?|model"
    r"|champion|challenger|baseline|xgb(oost)?|l?gbm?|lightgbm|catboost"
)
# Features have these in their names too, so they only tip the balance.
_VERSION_WORDS = re.compile(r"scores?|old|new|other|rival|v")
_ENOUGH_ROWS = 30
# A column goes with the predicted class if that explains this share of its variance.
_GOES_WITH_CLASS = 0.25
# Finding columns that add up takes cubic time, so only this many of the likeliest are tried.
_MOST_SUMMANDS = 200


class ModelOutputs:
    def __init__(
        self, task: Task, prediction: str, terms: Mapping[str, Sampled], suspects: Mapping[str, Sampled]
    ) -> None:
        """`terms` and `suspects` are samples of the same rows, and `prediction` is a name."""
        self._task, self._terms, self._suspects = task, terms, suspects
        self._own_words = set(words_of(prediction))
        self._predictions = [each.numbers for name, each in terms.items() if name.startswith("prediction")]

    @cached_property
    def other_classes(self) -> list[str]:
        """The columns that add up to 1 with a single probability."""
        if self._task.prediction_kind != "probability":
            return []
        rest = 1 - self._predictions[0]
        return self._adding_up_to(rest, lambda values: -int((values > rest + 0.01).sum()))

    def include(self, name: str) -> bool:
        column, kind, named = self._suspects[name], self._task.prediction_kind, has_word(name, OUTPUT_WORDS)
        if kind == "set" or len(self._terms["error"]) < _ENOUGH_ROWS:
            return False
        if kind != "number" and (name in self._distributions or (named and self._predicts_classes(column))):
            return True
        if not column.is_numeric or not column.has_values(3):
            return False
        if kind == "class":
            return self._explains_classes(column, named or words_of(name) == ["score"])
        if kind == "number":
            correlation, gap = _agreement(column.numbers, self._predictions[0]) if named else (0, 0)
            return correlation > 0.8 and gap < 0.3
        if not column.is_probability:
            return False
        if kind == "score":
            return named and abs(_correlation(column.numbers, self._predictions[0])) > 0.7
        return self._follows_a_probability(name, named)

    def _follows_a_probability(self, name: str, named: bool) -> bool:
        values = self._suspects[name].numbers
        siblings = [self._suspects[other].numbers for other in self.other_classes]
        related = [each for each in (*self._predictions, *siblings) if abs(_correlation(values, each)) > 0.3]
        if not related:
            return False
        hinted = has_word(name, _VERSION_WORDS) or not self._own_words.isdisjoint(words_of(name))
        # Ranks and scaled features are spread evenly, as a model's probabilities hardly ever are.
        if not (named or hinted) and _spread_alike(values, np.linspace(0, 1, len(values))):
            return False
        for prediction in related:
            for form in (values, 1 - values):
                correlation, gap = _agreement(form, prediction)
                if named and (correlation > 0.8 or (correlation > 0.3 and gap < 0.6)):
                    return True
                if correlation > 0.5 and gap < (0.3 if hinted else 0.1):
                    return True
                if correlation > 0.3 and _spread_alike(form, prediction):
                    return True
        return False

    def _predicts_classes(self, column: Sampled) -> bool:
        """Whether it spells the label's classes, and goes with the predicted ones."""
        labels, predicted = self._terms["label_class"], self._terms["predicted_class"]
        if not 1 < column.distinct <= labels.distinct or not column.names <= labels.names:
            return False
        pairs, counts = np.unique(column.codes * predicted.distinct + predicted.codes, return_counts=True)
        expected = (
            np.bincount(column.codes)[pairs // predicted.distinct]
            * np.bincount(predicted.codes)[pairs % predicted.distinct]
        )
        # Cramér's V, squared.
        return bool(((counts**2 / expected).sum() - 1) / (column.distinct - 1) > 0.15)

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
        is_confidence = values.min() >= 0.5 or (
            values.min() >= 1 / self._terms["label_class"].distinct
            and _correlation(values, self._terms["is_wrong"].numbers) < -0.1
        )
        return bool(is_confidence or self._explained_by_class(values) > _GOES_WITH_CLASS)

    def _explained_by_class(self, values: Array) -> float:
        """The share of the values' variance that the predicted class explains, beyond what chance does."""
        codes, centred = self._terms["predicted_class"].codes, values - values.sum() / len(values)
        sums = np.bincount(codes, centred)
        return float(sums @ (sums / np.bincount(codes)) / (centred @ centred) - len(sums) / len(values))

    @cached_property
    def _distributions(self) -> list[str]:
        """Columns with a probability for each class, of one model or of several."""
        names = self._adding_up_to(np.ones(len(self._terms["error"])), self._explained_by_class)
        classes = len(self._task.classes)
        if not classes or len(names) % classes:
            return []
        follow = sum(
            self._explained_by_class(self._suspects[name].numbers) > _GOES_WITH_CLASS for name in names
        )
        return names if follow > (0 if self._task.positive else len(names) / 2) else []

    def _adding_up_to(self, total: Array, likelihood: Callable[[Array], float]) -> list[str]:
        names = [name for name, column in self._suspects.items() if column.is_probability]
        if len(names) > (most := max(_MOST_SUMMANDS, 2 * len(self._task.classes))):
            ranking = np.argsort([-likelihood(self._suspects[name].numbers) for name in names], kind="stable")
            names = [names[place] for place in ranking[:most]]
        if not names or len(total) < len(names) + MANY_VALUES:
            return []
        values = np.nan_to_num(np.stack([self._suspects[name].numbers for name in names], axis=1))
        weights = np.linalg.lstsq(values, np.nan_to_num(total), rcond=None)[0]
        if not (parts := weights > 0.2).any():
            return []
        # Several sets of columns that each add up to the total share the weight.
        sets = max(round(1 / weights[parts].mean()), 1)
        misfit = abs(values[:, parts].sum(axis=1) / sets - total).max()
        fits = misfit <= min(0.0051 * (parts.sum() + 1), values[:, parts].std(axis=0).max() / 4)
        return [name for name, part in zip(names, parts, strict=True) if part and fits]


def _correlation(values: Array, other: Array) -> float:
    """Over the rows in which both are known; 0 if those are few."""
    if not (known := np.isfinite(values + other)).all():
        values, other = values[known], other[known]
    if len(values) < _ENOUGH_ROWS:
        return 0.0
    values, other = values - values.sum() / len(values), other - other.sum() / len(other)
    return float(values @ other / np.sqrt((values @ values) * (other @ other)))


def _agreement(values: Array, prediction: Array) -> tuple[float, float]:
    """Their correlation, and how far the values are from estimating the prediction without bias.

    The latter is the mean gap between the two in each fifth of the values, over the values' mean deviation.
    """
    if not (correlation := _correlation(values, prediction)) > 0:
        return correlation, np.inf
    known = np.isfinite(values + prediction)
    values, prediction = values[known], prediction[known]
    fifths = np.sort(values).searchsorted(values) * 5 // len(values)
    return correlation, float(
        abs(np.bincount(fifths, values - prediction)).sum() / abs(values - values.mean()).sum()
    )


def _spread_alike(values: Array, other: Array) -> bool:
    """Whether the two have the same distribution, up to what sampling does."""
    gap = abs(np.sort(values) - np.sort(other)).mean()
    return bool(gap < (0.03 + 2.5 / len(values) ** 0.5) * abs(values - values.mean()).mean())
