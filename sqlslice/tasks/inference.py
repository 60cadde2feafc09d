"""Infers the task from labels and predictions. Where they allow two readings, it names the option to give."""

from collections.abc import Mapping

from sqlslice.backends.backend import Backend
from sqlslice.errors import DataError, OptionError, option, option_name
from sqlslice.features.columns import Column
from sqlslice.measures.task import PredictionKind, Task
from sqlslice.options import DataOptions
from sqlslice.tasks.classes import refuse_other_spelling
from sqlslice.tasks.evidence import class_name, gather_evidence, is_numeric, show_classes
from sqlslice.tasks.names import columns_of
from sqlslice.tasks.observations import Observations
from sqlslice.tasks.positive import named_class, scored_class
from sqlslice.tasks.quantities import predicts_quantities
from sqlslice.tasks.terms import as_list, set_task, with_terms


def infer_task(
    options: DataOptions, types: Mapping[str, str], rows: Backend, earlier: Task | None = None
) -> Task:
    """The task of respelled options with `label` and `prediction`, in one pass over those.

    `earlier` is the task of another model on the same labels. Its classes, positive class and threshold hold.
    """
    [label], predictions = (columns_of(options, types, name) for name in ("label", "prediction"))
    seen = Observations(options, label, predictions, rows, earlier)
    if _is_list(label):
        return _sets(seen)
    if len(predictions) > 1 or _is_list(predictions[0]):
        return with_terms(_probabilities(seen), label, predictions)
    return with_terms(_single_values(seen), label, predictions)


def _is_list(column: Column) -> bool:
    return column.sql_type.endswith("]")


def _item(column: Column) -> Column:
    return Column(column.name, column.sql_type.rpartition("[")[0])


def _single_values(seen: Observations) -> Task:
    seen.refuse("classes", f"{seen.prediction.name!r} is not a probability for each class")
    for name, column in (("label", seen.label), ("prediction", seen.prediction)):
        if column.family is None:
            raise DataError(
                f"{option_name(name)} is {column.name!r}, of type {column.sql_type}; expected classes or "
                "numbers. Name a field within it, or give a SQL expression."
            )
    if not seen.evidence.rows:
        raise DataError(
            f"None of the {len(seen.rows):,} rows has both a {seen.label.name!r} and a "
            f"{seen.prediction.name!r}; they are NULL, infinite or not a number. Check the extract."
        )
    if predicts_quantities(seen):
        return _quantities(seen)
    labels, predictions = seen.evidence.labels, seen.evidence.predictions
    wants_score = seen.options.threshold is not None or seen.reads in ("probabilities", "numbers")
    if wants_score or (predictions.fractional and (not labels.fractional or seen.is_binary_probability())):
        return _scores(seen)
    if seen.inherited_threshold("score") is not None and seen.has_other_predictions():
        return _scores(seen)
    refuse_other_spelling(seen.evidence, seen.label.name, seen.prediction.name, seen.classes)
    return Task("class", "class", seen.classes, seen.given_positive() or seen.default_positive())


def _quantities(seen: Observations) -> Task:
    for name, column in (("label", seen.label), ("prediction", seen.prediction)):
        # Text passes if some of it is numbers: the check of the errors then names the first that is not.
        values = getattr(seen.evidence, f"{name}_counts")
        words = values and not any(character.isdigit() for value in values for character in value)
        if not is_numeric(column) and (column.family != "text" or words):
            raise DataError(
                f"The {seen.options.loss or 'squared'} loss needs numbers, but {seen.holdings}. Check "
                f"that the two are not swapped, or choose another with {option('loss')}."
            )
    return Task("number", "number")


def _scores(seen: Observations) -> Task:
    evidence = seen.evidence
    kind: PredictionKind = "probability" if evidence.predictions.within_unit else "score"
    threshold = seen.threshold(kind)
    if kind == "score" and seen.reads in ("probabilities", "numbers"):
        needs = f"With {option('positive')}, the" if seen.reads == "numbers" else "The"
        raise DataError(
            f"{needs} {seen.options.loss} loss needs probabilities from 0 to 1, but "
            f"{seen.prediction.name!r} holds {evidence.show('prediction')}. Give probabilities, or "
            f"choose another loss; {option('threshold')} turns scores into classes."
        )
    if not is_numeric(seen.prediction):
        raise OptionError(f"{option_name('threshold')} needs numbers, but {seen.holdings}. Leave it out.")
    if kind == "score" and threshold is None:
        raise DataError(
            f"{seen.holdings}, which are neither its classes nor probabilities. Give "
            f"{option('threshold')} to say from which score a row is predicted positive (0 for logits), "
            f"or {option('loss', 'squared')} if the label is a quantity."
        )
    if not (positive := seen.given_positive() or seen.earlier_positive()):
        if not 0 < len(seen.classes) <= 2:
            subject = f"The {seen.options.loss} loss of" if seen.options.loss else f"The {kind}"
            raise seen.needs_positive(f"{subject} {seen.prediction.name!r}")
        is_probability = kind == "probability" and threshold in (None, 0.5)
        positive = scored_class(evidence, seen.label.name, seen.prediction.name, is_probability)
    classes = seen.classes if positive in seen.classes else [*seen.classes, positive]
    return Task("class", kind, classes, positive, threshold)


def _probabilities(seen: Observations) -> Task:
    names, single = (
        ", ".join(repr(column.name) for column in seen.predictions),
        len(seen.predictions) == 1,
    )
    items = [_item(seen.prediction)] if single else seen.predictions
    if not all(item.is_number for item in items):
        raise DataError(
            f"Expected probabilities in {names}, one for each class, but got "
            f"{', '.join(dict.fromkeys(column.sql_type for column in seen.predictions))}. To ask whether "
            f"a list holds the label, give {option('correct', 'list_contains(prediction, label)')}."
        )
    values = as_list(seen.predictions)
    # The evidence on the predictions is their number in each row, or 0 for any that is no probability.
    count = f"if(list_min({values}) < 0 OR list_max({values}) BETWEEN 1.000001 AND 1e308, 0, len({values}))"
    seen.evidence = gather_evidence(seen.label, Column(names, "BIGINT", count), seen.rows)
    classes = list(map(class_name, seen.options.classes)) if seen.options.classes else seen.classes
    if "0" in (lengths := list(seen.evidence.prediction_counts)):
        raise DataError(
            f"Expected probabilities from 0 to 1 in {names}, but there are other values. If they are "
            "logits, apply the softmax first."
        )
    if len(set(classes)) < len(classes) or not set(seen.classes) <= set(classes):
        raise OptionError(
            f"{option_name('classes')} is {show_classes(classes)}; expected each class of "
            f"{seen.label.name!r} once: {seen.evidence.show('label')}."
        )
    if lengths != [str(len(classes))]:
        raise DataError(
            f"Got {' or '.join(lengths[:3]) or 'no'} probabilities per row in {names}, for the classes "
            f"{show_classes(classes) if classes else seen.evidence.show('label')}. Give one for each "
            f"class, and list all classes in their order with {option('classes')}."
        )
    named = [named_class(column.name, classes) for column in seen.predictions]
    if not seen.options.classes and named != classes and set(named) == set(classes):
        raise DataError(
            f"The names {names} suggest another order than that of the sorted labels, "
            f"{show_classes(classes)}. Give the order, such as {option('classes', named)}."
        )
    seen.classes = classes
    positive, threshold = (
        seen.given_positive() or seen.default_positive(),
        seen.threshold("probabilities"),
    )
    if threshold is not None and positive is None:
        raise seen.needs_positive(option_name("threshold"))
    return Task("class", "probabilities", classes, positive, threshold)


def _sets(seen: Observations) -> Task:
    label, prediction = seen.label, seen.prediction
    if len(seen.predictions) > 1 or not _is_list(prediction):
        raise DataError(
            f"The label {label.name!r} holds lists, so expected one column of lists as the prediction. "
            f"To accept any listed answer, give {option('correct', 'list_contains(label, prediction)')}."
        )
    for name in ("classes", "positive"):
        seen.refuse(name, "sets of labels are compared whole")
    indicators = False
    if is_numeric(_item(label)) and is_numeric(_item(prediction)):
        actual, scores = as_list([label]), as_list([prediction])
        width = f"if(list_has_all([0, 1], {actual}), len({actual}), 0)"
        fractions = f"list_bool_or(list_transform({scores}, lambda score: score <> floor(score)))"
        evidence = gather_evidence(
            Column("", "BIGINT", width), Column("", "BOOLEAN", f"{fractions} IS TRUE"), seen.rows
        )
        indicators = evidence.labels.low == evidence.labels.high and (evidence.labels.low or 0) > 1
        if evidence.predictions.high and not (indicators and seen.threshold("set") is not None):
            raise DataError(
                f"The label {label.name!r} holds lists, and {prediction.name!r} lists of fractions. For "
                f"several labels per row, give lists of 0 and 1 as labels, and {option('threshold')}. "
                f"For one, give its place: {option('label', f'list_position({label.name}, 1)')}."
            )
    if not indicators:
        seen.refuse("threshold", f"{prediction.name!r} holds sets of classes")
    return set_task(label, prediction, indicators, seen.threshold("set") if indicators else None)
