"""Decides whether a label is a quantity or a class."""

import math
import re

import numpy as np

from sqlslice.errors import DataError, option
from sqlslice.tasks.classes import refuse_other_spelling
from sqlslice.tasks.evidence import Evidence, is_numeric
from sqlslice.tasks.names import words_of
from sqlslice.tasks.observations import Observations
from sqlslice.tasks.positive import conventional_positive

# With no evidence either way, up to this many whole numbers are classes.
FEW_CLASSES = 20
_ENOUGH_MISSES = 10
# A label whose name ends in one of these words is a quantity, however the model misses.
_QUANTITIES = re.compile(r"(rating|star|count|unit|sale|price|amount|age)s?|quantity|demand")


def is_quantity_alone(is_number: bool, whole: bool, distinct: int) -> bool:
    """The guess before there is any prediction, from whether the labels are whole and how many differ."""
    return is_number and not (whole and distinct <= FEW_CLASSES)


def predicts_quantities(seen: Observations) -> bool:
    evidence, options, binary = seen.evidence, seen.options, 0 < len(seen.classes) <= 2
    if options.threshold is not None or options.positive is not None:
        return False
    probable = evidence.predictions.within_unit and evidence.predictions.fractional
    if seen.is_binary_probability() or (probable and not seen.reads and conventional_positive(seen.classes)):
        return False
    if seen.reads:
        few = 0 < len(seen.classes) <= FEW_CLASSES
        return seen.reads == "numbers" and (is_numeric(seen.label) or not (probable and few))
    if not is_numeric(seen.label):
        return False
    if not is_numeric(seen.prediction):  # text among many numeric labels is a flaw, and not a class
        return not 0 < len(seen.classes) <= FEW_CLASSES
    if not seen.classes or evidence.labels.fractional:
        return True
    if binary:
        return seen.has_other_predictions() and _two_values_are_quantities(seen)
    if probable and len(seen.classes) <= FEW_CLASSES:  # rare counts have small predictions too
        mean = sum(float(name) * rows for name, rows in evidence.label_counts.items()) / evidence.rows
        if abs(evidence.mean_prediction - mean) > 0.3 * abs(mean) or mean > 0.7:
            raise seen.needs_positive(f"The probability {seen.prediction.name!r}")
    if evidence.predictions.fractional:
        return True
    if len(seen.classes) <= FEW_CLASSES and evidence.prediction_counts.keys() & seen.classes:
        refuse_other_spelling(evidence, seen.label.name, seen.prediction.name)
    if (verdict := _whole_numbers_are_quantities(evidence, seen.label.name)) is None:
        raise DataError(
            f"{seen.holdings}, which may be classes or quantities. Give {option('loss', 'zero-one')} for "
            f"classes, or {option('loss', 'squared')} for quantities."
        )
    return verdict


def _two_values_are_quantities(seen: Observations) -> bool:
    labels, mean = seen.evidence.labels, seen.evidence.mean_prediction
    if len(seen.classes) == 1:
        return True
    return not conventional_positive(seen.classes) and labels.low <= mean <= labels.high


def _whole_numbers_are_quantities(evidence: Evidence, label: str) -> bool | None:
    """Whether whole numbers on both sides are ratings or counts, and not classes. None if either may be.

    A model of quantities misses narrowly, in both directions. A classifier's wrong answers fall anywhere,
    or on one class that it confuses with the label, and hardly ever on a number that is no label.
    """
    named = _QUANTITIES.fullmatch("".join(words_of(label)[-1:]))
    if named or not (evidence.labels.counted and evidence.predictions.counted):
        return True
    labels, predictions, rows = (evidence.groups[name].to_numpy() for name in ("label", "prediction", "rows"))
    values, places = np.unique(labels, return_inverse=True)
    if len(values) <= 3:
        return len(evidence.prediction_counts) > FEW_CLASSES
    many, distance = len(values) > FEW_CLASSES, predictions - labels
    misses = rows[distance != 0].sum()
    unlabelled = ~np.isin(predictions, values)
    if len(np.unique(predictions[unlabelled])) > 1 and rows[unlabelled].sum() > 0.05 * misses:
        outside = (predictions < values[0]) | (predictions > values[-1])
        if many and (outside.sum() > 1 or len(values) < (values[-1] - values[0]) / 2):
            return True
    if misses < _ENOUGH_MISSES:
        return many
    # The share of misses that would be near if wrong answers were drawn like labels.
    shares = np.bincount(places, rows) / evidence.rows
    near = max(np.diff(values).min(), np.sqrt(shares @ (values - shares @ values) ** 2) / 3)
    below = np.append(0, shares.cumsum())
    within = below[values.searchsorted(values + near, "right")] - below[values.searchsorted(values - near)]
    by_chance = (
        float(rows[distance != 0] @ ((within - shares) / (1 - shares))[places][distance != 0]) / misses
    )
    over, under = (rows[(side > 0) & (side <= near)].sum() / misses for side in (distance, -distance))
    excess = over + under - by_chance
    narrow = excess > max(0.25 * (1 - by_chance), 3 * math.sqrt(max(by_chance * (1 - by_chance), 0) / misses))
    if narrow and min(over, under) > 0.1 * (over + under):
        return True
    if misses < evidence.rows / 2:
        return False
    # Mostly wrong: a biased model of quantities still follows the label, and a poor classifier does not.
    covariance = np.cov(labels, predictions, fweights=rows)
    if covariance[0, 1] > 0.7 * math.sqrt(covariance[0, 0] * covariance[1, 1]):
        return True
    return None if many else False
