"""The questions of an audit: for each kind of finding that fits the task, the loss that it is sought with."""

from dataclasses import replace

from sqlslice.errors import OptionError, option
from sqlslice.measures.losses import LOSSES, Loss, loss_of, losses_of


def questions_for(main: Loss) -> dict[str, Loss]:
    """`main` is the loss that the user chose or that was inferred. All questions read the same rows."""
    task, own = main.task, replace(main, baseline=None)
    questions = {"worse-than-baseline": main} if main.baseline else {}
    named = {"over-prediction": "over-prediction", "under-prediction": "under-prediction"}
    if task and task.label_kind == "number":
        named["relative-error"] = "relative"
    named |= {"missed-positives": "false-negative", "false-alarms": "false-positive"}
    for kind, name in named.items():
        if task and name in losses_of(task):
            questions[kind] = replace(on_all_rows(loss_of(task, name)), weight=main.weight)
    return questions | {"high-loss": own}


def is_own_question(name: str | None) -> bool:
    """Whether a loss looks at one side of the errors only, and so cannot be the main one."""
    return name in list(LOSSES) and bool(LOSSES[str(name)].signed or LOSSES[str(name)].condition)


def refuse_own_question(name: str | None) -> None:
    if is_own_question(name):
        raise OptionError(
            f"An audit asks what {option('loss', name)} does by itself, wherever that fits the task. Leave "
            "it out, or use find."
        )


def on_all_rows(loss: Loss) -> Loss:
    """Rows that cannot have this kind of error get the mass 0, in place of being left out."""
    if not loss.condition:
        return loss
    counts = f"CAST({loss.condition} AS DOUBLE)"
    return replace(loss, sql=f"({loss.sql} * {counts})", mass=counts, condition=None)
