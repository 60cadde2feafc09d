"""Writes the SQL terms of a task, which `Task` lists, for given columns."""

from collections.abc import Sequence
from dataclasses import replace

from sqlslice.execution.templates import literal, render
from sqlslice.features.columns import Column
from sqlslice.measures.task import Task
from sqlslice.tasks.evidence import comparable, is_numeric

DEFAULT_THRESHOLD = 0.5


def as_number(column: Column) -> str:
    return f"TRY_CAST({column.sql} AS DOUBLE)"


def as_list(predictions: Sequence[Column]) -> str:
    if len(predictions) == 1:
        return f"CAST({predictions[0].sql} AS DOUBLE[])"
    return f"[{', '.join(map(as_number, predictions))}]"


def with_terms(task: Task, label: Column, predictions: Sequence[Column]) -> Task:
    if task.label_kind == "number":
        terms = {"label": as_number(label), "prediction": as_number(predictions[0])}
    elif task.prediction_kind == "class":
        terms = _class_terms(task, label, predictions[0])
    elif task.prediction_kind == "probabilities":
        terms = _distribution_terms(task, label, predictions)
    else:
        terms = _score_terms(task, label, as_number(predictions[0]))
    return replace(task, terms={name: f"({sql})" for name, sql in terms.items()})


def set_task(label: Column, prediction: Column, indicators: bool, threshold: float | None) -> Task:
    """Lists of classes in any order, or with `indicators` lists that have a 0 or 1 for each class."""
    if indicators:
        cut = _double(DEFAULT_THRESHOLD if threshold is None else threshold)
        actual, scores = as_list([label]), as_list([prediction])
        known = f"len({actual}) = list_count({scores}) AND NOT isnan(list_sum({scores}))"
        decided = f"list_transform({scores}, lambda score: CAST(score >= {cut} AS DOUBLE))"
        is_wrong = f"CASE WHEN {known} THEN {actual} <> {decided} END"
    else:
        item = _class_name("CAST(item AS VARCHAR)")
        actual, decided = (
            f"list_sort(list_distinct(list_transform({column.sql}, lambda item: {item})))"
            for column in (label, prediction)
        )
        is_wrong = f"{actual} <> {decided}"
    return Task("set", "set", threshold=threshold, terms={"is_wrong": f"({is_wrong})"})


class _Classes:
    """Writes classes so that they can be compared: as numbers if all columns hold numbers, else as text."""

    def __init__(self, *columns: Column, among: Sequence[str] = ()) -> None:
        """`among` are the only classes that the columns are compared with, if that is so."""
        self.are_numbers = all(map(is_numeric, columns))
        # Respelling text is slow, and only ever gives a whole number.
        self._are_words = bool(among) and not any(name.lstrip("-").isdigit() for name in among)

    def of(self, column: Column) -> str:
        value = comparable(column) if self.are_numbers else f"CAST({column.sql} AS VARCHAR)"
        value = value if self.are_numbers or self._are_words else _class_name(value)
        return _unless_nan(comparable(column), value) if column.family == "float" else value

    def named(self, name: str) -> str:
        return f"TRY_CAST({literal(name)} AS DOUBLE)" if self.are_numbers else literal(name)

    def listed(self, names: Sequence[str]) -> str:
        return f"[{', '.join(map(self.named, names))}]"


def _class_terms(task: Task, label: Column, prediction: Column) -> dict[str, str]:
    classes = _Classes(label, prediction)
    actual, predicted = classes.of(label), classes.of(prediction)
    terms = {"predicted_class": predicted, "is_wrong": f"{actual} <> {predicted}"}
    if task.positive is None:
        return terms | {"actual_class": actual}
    positive = classes.named(task.positive)
    is_positive, predicted_positive = f"({actual} = {positive})", f"({predicted} = {positive})"
    if len(task.classes) > 2:
        terms["is_wrong"] = f"{is_positive} <> {predicted_positive}"
    elif prediction.is_number and "." not in "".join(task.classes):
        # A retrained model may give probabilities where the first gave classes.
        score = as_number(prediction)
        is_fraction, likely = f"{score} > 0 AND {score} < 1", f"({score} >= {DEFAULT_THRESHOLD})"
        predicted_positive = f"if({is_fraction}, {likely}, {predicted_positive})"
        terms["is_wrong"] = f"if({is_fraction}, {likely} <> {is_positive}, {terms['is_wrong']})"
    return terms | {"is_positive": is_positive, "predicted_positive": predicted_positive}


def _score_terms(task: Task, label: Column, score: str) -> dict[str, str]:
    classes = _Classes(label, among=[*task.classes, str(task.positive)])
    actual, positive = classes.of(label), classes.named(str(task.positive))
    is_positive = f"({actual} = {positive})"
    if len(task.classes) == 2:  # a third class in later rows is no negative
        [negative] = [classes.named(name) for name in task.classes if name != task.positive]
        is_positive = f"(CASE {actual} WHEN {positive} THEN true WHEN {negative} THEN false END)"
    probability = f"(CASE WHEN {score} BETWEEN 0 AND 1 THEN {score} END)"
    predicted_positive = (
        f"({probability} >= {DEFAULT_THRESHOLD})"
        if task.threshold is None
        else _unless_nan(score, f"{score} >= {_double(task.threshold)}")
    )
    terms = {
        "predicted_class": predicted_positive,
        "is_wrong": f"{predicted_positive} <> {is_positive}",
        "score": score,
        "is_positive": is_positive,
        "predicted_positive": predicted_positive,
    }
    if task.prediction_kind == "score":
        return terms
    is_indicator = is_numeric(label) and task.positive == "1" and set(task.classes) <= {"0", "1"}
    return terms | {
        "label": as_number(label) if is_indicator else f"CAST({is_positive} AS DOUBLE)",
        "prediction": score if is_indicator else probability,
        "label_probability": f"abs(CAST(NOT {is_positive} AS DOUBLE) - {probability})",
        "squared_distance": f"pow(CAST({is_positive} AS DOUBLE) - {probability}, 2)",
    }


def _distribution_terms(task: Task, label: Column, predictions: Sequence[Column]) -> dict[str, str]:
    classes, values, count = _Classes(label, among=task.classes), as_list(predictions), len(task.classes)
    valid = f"list_count({values}) = {count} AND list_min({values}) >= 0 AND list_max({values}) <= 1"
    place = f"list_position({classes.listed(task.classes)}, {classes.of(label)})"
    likeliest = f"(CASE WHEN {valid} THEN list_position({values}, list_max({values})) END)"

    def probability(at: object) -> str:
        return f"(CASE WHEN {valid} AND {place} IS NOT NULL THEN {values}[{at}] END)"

    squares = f"list_dot_product({values}, {values})"
    terms = {
        "predicted_class": f"{classes.listed(task.classes)}[{likeliest}]",
        "is_wrong": f"{likeliest} <> {place}",
        "label_probability": probability(place),
        # For two classes it is halved, and so equals that of one probability.
        "squared_distance": f"CASE WHEN {valid} THEN greatest({squares} - 2 * {probability(place)} + 1, 0) "
        f"* sign({place}) / {2 if count == 2 else 1} END",
    }
    if task.positive is None:
        return terms | {"actual_class": classes.of(label)}
    against_rest = _score_terms(task, label, probability(task.classes.index(task.positive) + 1))
    return against_rest | ({"label_probability": probability(place)} if count == 2 else {})


def _unless_nan(number: str, value: str) -> str:
    # DuckDB sorts NaN above every number, so it would pass any threshold.
    return f"(CASE WHEN NOT isnan({number}) THEN {value} END)"


def _double(number: float) -> str:
    return f"'{float(number)!r}'::DOUBLE"


def _class_name(text: str) -> str:
    return "(" + render("tasks/class_name", text=text).partition("\n")[2] + ")"
