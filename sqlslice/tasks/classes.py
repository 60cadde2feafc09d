"""Refuses predictions that spell their classes unlike the labels."""

from collections.abc import Sequence

from sqlslice.errors import DataError, option
from sqlslice.tasks.evidence import Evidence, class_name, show_classes


def refuse_other_spelling(evidence: Evidence, label: str, prediction: str, known: Sequence[str] = ()) -> None:
    """Refuse predicted classes that are coded unlike the labels. `known` are the classes of earlier rows."""
    labels, predicted = list(dict.fromkeys([*known, *evidence.label_counts])), evidence.prediction_counts
    unknown = predicted.keys() - set(labels)
    if not labels or not unknown:
        return
    if len(unknown) == len(predicted):
        raise all_predictions_differ(evidence, label, prediction)
    unpredicted = {name.strip().casefold() for name in labels if name not in predicted}
    misspelled = sum(predicted[name] for name in unknown if name.strip().casefold() in unpredicted)
    is_score = len(labels) == 2 and len(unknown) > 1 and isinstance(evidence.predictions.low, float)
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
