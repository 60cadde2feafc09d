"""The usual figures of a task, each the ratio of two sums over the rows. Weights multiply both."""

from typing import NamedTuple

from sqlslice.measures.losses import Loss, loss_of, losses_of
from sqlslice.measures.task import Task


class Figure(NamedTuple):
    total: str
    per: str | None = None  # without it, each row counts once
    is_share: bool = False  # each row's total is 0, or all of its `per`
    is_signed: bool = False


_LOSS_FIGURES = {"log": "log_loss", "brier": "brier"}
_NUMBER_FIGURES = {"absolute": "mae", "squared": "mse", "relative": "wape", "over-prediction": "bias"}


def figures_of(loss: Loss) -> dict[str, Figure]:
    """`error_mean` and the losses are of the rows that meet the loss's condition, and the others of all."""

    def searched(sql: str, is_difference: bool = False) -> Figure:
        mass = f"if({loss.condition}, {loss.mass or 1}, NULL)" if loss.condition else loss.mass
        return Figure(sql, mass, loss.is_share and not is_difference, loss.signed or is_difference)

    figures = {"error_mean": searched(loss.error, bool(loss.baseline))}
    figures["loss_mean"] = searched(loss.sql)
    if loss.baseline:
        figures["baseline_loss_mean"] = searched(loss.baseline)
    is_class = bool(loss.task and loss.task.label_kind == "class")
    for name, sql in loss.means.items():
        figures[name] = Figure(sql, None, is_class and name == "label_mean", not is_class)
    return figures | (_of_task(loss.task) if loss.task else {})


def _of_task(task: Task) -> dict[str, Figure]:
    terms, figures = task.terms, {}
    if "is_wrong" in terms:
        figures["accuracy"] = Figure(f"NOT {terms['is_wrong']}", None, True)
    if "is_positive" in terms:
        actual, predicted = terms["is_positive"], terms["predicted_positive"]
        hit = f"{actual} AND {predicted}"
        figures |= {
            "precision": Figure(hit, predicted, True),
            "recall": Figure(hit, actual, True),
            "false_positive_rate": Figure(f"NOT {actual} AND {predicted}", f"NOT {actual}", True),
            "f1": Figure(hit, f"(CAST({actual} AS DOUBLE) + CAST({predicted} AS DOUBLE)) / 2", True),
            "selection_rate": Figure(predicted, None, True),
        }
    names = _NUMBER_FIGURES if task.label_kind == "number" else _LOSS_FIGURES | {"over-prediction": "bias"}
    own = {names[name]: loss_of(task, name) for name in names if name in losses_of(task)}
    return figures | {name: Figure(loss.sql, loss.mass, False, loss.signed) for name, loss in own.items()}
