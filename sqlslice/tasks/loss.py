"""Chooses the loss, and says in one line what is measured."""

from collections.abc import Mapping
from dataclasses import replace

from sqlslice.backends.backend import Backend
from sqlslice.errors import DataError, OptionError, option, option_name, suggest
from sqlslice.measures.losses import LOSSES, Loss, loss_of, losses_of
from sqlslice.measures.task import Task
from sqlslice.options import DataOptions
from sqlslice.tasks.evidence import is_numeric, show_class, show_classes
from sqlslice.tasks.inference import infer_task
from sqlslice.tasks.names import columns_of, words_of
from sqlslice.tasks.terms import DEFAULT_THRESHOLD, as_number, with_terms

_KINDS = {
    "class": "classes",
    "probability": "probabilities",
    "probabilities": "a probability for each class",
    "number": "quantities",
    "score": "scores",
    "set": "sets",
}
_GOOD_WORDS = {"acc", "accuracy", "correct", "match", "passed", "reward", "score", "success"}


def check_loss_options(options: DataOptions) -> None:
    """Refuse what could have no effect on any data. Stored options are exempt: they may hold defaults."""
    if options.loss is not None and options.loss not in list(LOSSES):
        raise OptionError(
            f"{option_name('loss')} is {options.loss!r}, which is not a known loss. "
            f"{suggest(str(options.loss), LOSSES)}"
        )
    for name in ("positive", "threshold", "classes"):
        if options.label is None and getattr(options, name) is not None:
            raise OptionError(
                f"{option_name(name)} would have no effect, since the errors come with the data. Leave it "
                f"out, or give {option('label')} and {option('prediction')}."
            )
    if options.threshold is not None and options.loss and LOSSES[options.loss].reads != "decisions":
        deciding = ", ".join(name for name, definition in LOSSES.items() if definition.reads == "decisions")
        raise OptionError(
            f"{option_name('threshold')} would have no effect on {option('loss', options.loss)}. Leave it "
            f"out, or choose one of {deciding}."
        )


def choose_loss(
    options: DataOptions, types: Mapping[str, str], rows: Backend, earlier: Task | None = None
) -> Loss:
    weight = _number(options, types, "weight") if options.weight is not None else None
    if options.label is None:
        own = _given_errors(options, types, "correct" if options.error is None else "error")
        baseline = _given_errors(options, types, "baseline") if options.baseline is not None else None
        return Loss(None, own, weight=weight, baseline=baseline)
    other = _baseline_task(options, types, rows, earlier) if options.baseline is not None else None
    # The baseline tells which class the probabilities are for, so a reversed model is just worse.
    is_guide = earlier is None and other is not None and other.prediction_kind == "probability"
    task = infer_task(options, types, rows, other if is_guide else earlier)
    name = options.loss or task.default_loss
    if name in losses_of(task):
        baseline = None
        if options.baseline is not None:
            baseline = loss_of(_like_predictions(options, types, task, other), name).sql
        return replace(loss_of(task, name), weight=weight, baseline=baseline)
    if task.label_kind == "class" and task.positive is None:
        raise DataError(
            f"The {name} loss needs a positive class, and {options.label!r} holds "
            f"{show_classes(task.classes)}. Name one with {option('positive')}, or give "
            f"{option('loss')} one of {', '.join(losses_of(task))}."
        )
    raise DataError(
        f"The {name} loss does not apply to the {task.label_kind}s in {options.label!r}. Give "
        f"{option('loss')} one of {', '.join(losses_of(task))}."
    )


def _baseline_task(
    options: DataOptions, types: Mapping[str, str], rows: Backend, earlier: Task | None
) -> Task | None:
    """None if the baseline makes no sense by itself."""
    decides = options.loss and LOSSES[options.loss].reads == "decisions"
    try:
        own = replace(options, prediction=options.baseline, loss=options.loss if decides else None)
        return infer_task(own, types, rows, earlier)
    except (DataError, OptionError):
        return None


def _like_predictions(options: DataOptions, types: Mapping[str, str], task: Task, other: Task | None) -> Task:
    """The task, with terms on the baseline. `other` is what the baseline seems to be by itself."""
    [label], baselines = (columns_of(options, types, name) for name in ("label", "baseline"))
    if task.label_kind == "number":
        _number(options, types, "baseline")
    elif other is None or other.prediction_kind != task.prediction_kind:
        found = f", but it holds {_KINDS[other.prediction_kind]}" if other else ""
        raise DataError(
            f"{option_name('baseline')} is {options.baseline!r}; expected {_KINDS[task.prediction_kind]} for "
            f"{options.label!r}, like the predictions{found}. Give both models' predictions in one form."
        )
    elif task.label_kind == "set":
        return other
    return with_terms(task, label, baselines)


def describe_loss(options: DataOptions, loss: Loss, stored: bool = False) -> str:
    """A plain line that says what is measured. `stored` tells that the loss was chosen for other data."""
    line = _describe_own(options, loss, stored)
    if baselines := ", ".join(map(repr, options.texts("baseline"))):
        line += f" It is compared with that of the baseline {baselines}."
    return line + (f" Rows are weighted by {options.weight!r}." if options.weight is not None else "")


def _describe_own(options: DataOptions, loss: Loss, stored: bool) -> str:
    if options.correct is not None:
        return f"The error is 1 minus {options.correct!r}, so high values of it count as good."
    if options.error is not None:
        sounds_good = _GOOD_WORDS.intersection(words_of(options.error)) and not options.expression(
            options.error
        )
        advice = f" If they are good, give {option('correct')} instead." if sounds_good else ""
        return f"The error is {options.error!r}, so high values count as bad.{advice}"
    predictions = ", ".join(map(repr, options.texts("prediction")))
    reading = f", {_reading(loss.task, str(loss.name))}" if loss.task else ""
    advice = f" Choose another with {option('loss')}." if stored or options.loss is None else ""
    return (
        f"The error is the {'stored ' * stored}{loss.name} loss of {predictions} against "
        f"{options.label!r}{reading}.{advice}"
    )


def _reading(task: Task, loss: str) -> str:
    positive = show_class(task.positive or "") + (" against the rest" if len(task.classes) > 2 else "")
    if task.label_kind == "number":
        return "read as quantities"
    if task.label_kind == "set":
        return "compared as sets" + (f" from {task.threshold:g} upward" if task.threshold is not None else "")
    if task.prediction_kind == "class":
        return "compared as classes" + (f", with the positive class {positive}" if task.positive else "")
    if task.positive is None:
        return f"read as the probabilities of {show_classes(task.classes)}"
    if LOSSES[loss].reads == "decisions":
        threshold = DEFAULT_THRESHOLD if task.threshold is None else task.threshold
        return f"where {threshold:g} or more predicts the positive class {positive}"
    brier = " (the Brier score)" if loss == "squared" else ""
    return f"read as the probability of the positive class {positive}{brier}"


def _given_errors(options: DataOptions, types: Mapping[str, str], name: str) -> str:
    value = _number(options, types, name)
    return value if options.correct is None else f"(CASE WHEN {value} >= 0 THEN 1 - {value} END)"


def _number(options: DataOptions, types: Mapping[str, str], name: str) -> str:
    column, *others = columns_of(options, types, name)
    if others:
        raise OptionError(f"{option_name(name)} is {options.texts(name)}; expected one column of numbers.")
    # Text passes here: the check of the errors then names the first value that is no number.
    if not is_numeric(column) and column.family != "text":
        raise DataError(
            f"{option_name(name)} is {column.name!r}, of type {column.sql_type}; expected numbers."
        )
    return as_number(column)
