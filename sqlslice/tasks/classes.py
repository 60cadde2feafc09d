"""Judges from the evidence whether numbers are classes, and whether both sides spell classes alike."""

import math
import re
from collections.abc import Sequence

import numpy as np

from sqlslice.errors import DataError, option
from sqlslice.tasks.evidence import Evidence, class_name, show_classes
from sqlslice.tasks.positive import words_of

# With no evidence either way, up to this many whole numbers are classes.
FEW_CLASSES = 20
_ENOUGH_MISSES = 10
# A label whose name ends in one of these words is a quantity, however the model misses.
_QUANTITIES = re.compile(r"(rating|star|count|unit|sale|price|amount|age)s?|quantity|demand")


def are_quantities(evidence: Evidence, label: str) -> bool | None:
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
    strangers = ~np.isin(predictions, values)
    if len(np.unique(predictions[strangers])) > 1 and rows[strangers].sum() > 0.05 * misses:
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


def refuse_other_spelling(evidence: Evidence, label: str, prediction: str, known: Sequence[str] = ()) -> None:
    """Refuse predicted classes that are coded unlike the labels. `known` are the classes of earlier rows."""
    labels, predicted = list(dict.fromkeys([*known, *evidence.label_counts])), evidence.prediction_counts
    strangers = predicted.keys() - set(labels)
    if not labels or not strangers:
        return
    if len(strangers) == len(predicted):
        raise all_predictions_differ(evidence, label, prediction)
    unpredicted = {name.strip().casefold() for name in labels if name not in predicted}
    misspelled = sum(predicted[name] for name in strangers if name.strip().casefold() in unpredicted)
    is_score = len(labels) == 2 and len(strangers) > 1 and isinstance(evidence.predictions.low, float)
    recoded = len(labels) == len(predicted) and (len(labels) == 2 or _agree_in_order(evidence))
    if is_score or recoded or misspelled > evidence.rows / 100:
        advice = f", or give {option('threshold')} if {prediction!r} is a score" if is_score else ""
        raise DataError(
            f"The classes do not match: {label!r} holds {show_classes(labels)} and {prediction!r} holds "
            f"{evidence.show('prediction')}. Spell them the same way in both, if need be with a SQL "
            f"expression for {option('prediction')}{advice}."
        )


def all_predictions_differ(evidence: Evidence, label: str, prediction: str) -> DataError:
    return DataError(
        f"Every prediction differs from its label: {label!r} holds {evidence.show('label')} and "
        f"{prediction!r} holds {evidence.show('prediction')}. Spell the classes the same way in both."
    )


def _agree_in_order(evidence: Evidence) -> bool:
    """Whether far more predictions are right if the n-th predicted class stands for the n-th label."""
    meant = dict(zip(evidence.prediction_counts, evidence.label_counts, strict=False))
    gain = 0
    for label, prediction, rows in evidence.groups.select("label", "prediction", "rows").iter_rows():
        actual, predicted = class_name(label), class_name(prediction)
        gain += rows * ((meant.get(predicted) == actual) - (predicted == actual))
    return evidence.rows >= 20 and gain > evidence.rows / 4
