"""Decides which class is positive, and so what a probability or a score refers to."""

import re
from collections.abc import Collection, Sequence

from sqlslice.errors import DataError, option
from sqlslice.tasks.evidence import Evidence, show_class, show_classes
from sqlslice.tasks.names import words_of

# Each is the negative class and then the positive one.
_CONVENTIONS = ("0 1", "-1 1", "no yes", "n y", "f t", "neg pos", "negative positive")
# In standard errors: the rise that tells the class, and the fall that contradicts a convention or a name.
_TELLING, _CONTRADICTING = 2.0, 4.0
_ENOUGH_ROWS = 20


def named_class(column: str, classes: Sequence[str]) -> str | None:
    """The class that a column such as `p_fraud` is named after; of `fraud` and `no fraud`, the longer."""
    words = f" {' '.join(words_of(column))} "
    named = [name for name in classes if words_of(name) and f" {' '.join(words_of(name))} " in words]
    longest = [name for name in named if len(name) == max(map(len, named))]
    return longest[0] if len(longest) == 1 else None


def conventional_positive(classes: Collection[str]) -> str | None:
    """Such as 1 or 'yes', even if only the other class occurs."""
    spellings = {name.casefold(): name for name in classes}
    for negative, positive in map(str.split, _CONVENTIONS):
        if classes and len(spellings) == len(classes) and spellings.keys() <= {negative, positive}:
            other = spellings.get(negative, "")
            alike = positive.upper() if other.isupper() else positive.title() if other.istitle() else positive
            return spellings.get(positive, alike)
    return None


def usual_positive(classes: Sequence[str]) -> str | None:
    """By convention, or else the larger of two numbers."""
    numbers = len(classes) == 2 and all(show_class(name) == name for name in classes)
    return conventional_positive(classes) or (max(classes, key=float) if numbers else None)


def scored_class(evidence: Evidence, label: str, prediction: str, is_probability: bool) -> str:
    """The one of at most two classes that a higher prediction speaks for."""
    classes = list(evidence.label_counts)
    rises = {name: evidence.rise(name) for name in classes}
    rising = next((name for name in classes if rises[name] >= _TELLING), None)
    named, convention = named_class(prediction, classes), conventional_positive(classes)
    # A number in a name may as well be the model's version, so it counts only with the evidence.
    expected = (named if named and (named == rising or not named.isdigit()) else None) or convention
    if is_probability and _is_confidence(evidence, expected, rising):
        raise DataError(
            f"{prediction!r} is never below 0.5, so it looks like the probability of the predicted class, "
            f"whichever that is. Give the column of predicted classes as {option('prediction')}, or the "
            f"probability of one fixed class, such as {option('prediction', _fixed(prediction, classes))}. "
            f"If it is one class's probability already, name that class with {option('positive')}."
        )
    if expected and rises.get(expected, 0) <= -_CONTRADICTING:
        raise DataError(
            f"{prediction!r} is lower where {label!r} is {show_class(expected)}, so either it refers to the "
            f"other class, or the model has them reversed. Give {option('positive', _typed(rising))} for "
            f"the first, or {option('positive', _typed(expected))} for the second."
        )
    if positive := expected or rising or usual_positive(classes):
        return positive
    raise DataError(
        f"The data does not tell which class of {label!r}, {show_classes(classes)}, a high {prediction!r} "
        f"stands for. Name it with {option('positive')}."
    )


def _is_confidence(evidence: Evidence, expected: str | None, rising: str | None) -> bool:
    if evidence.rows < _ENOUGH_ROWS or len(evidence.label_counts) < 2:
        return False
    low, high = evidence.predictions.low, evidence.predictions.high
    if low < 0.5 or low == high:
        return False
    # A class that is very common may always be likely. Then the mean fits, and 0.5 is no sharp floor.
    share = evidence.label_counts[expected or rising or ""] / evidence.rows
    return not (abs(evidence.mean_prediction - share) < 0.1 and low > 0.51 and (expected or low > 0.6))


def _fixed(prediction: str, classes: list[str]) -> str:
    return f"if(<predicted class> = {show_class(classes[-1])}, {prediction}, 1 - {prediction})"


def _typed(name: str | None) -> object:
    return int(name) if name and re.fullmatch(r"-?\d+", name) else name
