"""An audit in words: a sentence for each finding, under a headline and two headings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from sqlslice.display.figures import (
    against_baseline,
    loss_phrase,
    loss_value,
    percent,
    predicted_against_actual,
    quality,
)
from sqlslice.display.text import visible
from sqlslice.errors import OptionError, counted, option, option_name, suggest
from sqlslice.measures.losses import Loss

if TYPE_CHECKING:
    import polars as pl

# Faults come first: where one is confirmed, a better model is known to exist.
KINDS = {
    "worse-than-baseline": "Worse than the baseline",
    "over-prediction": "Predictions too high",
    "under-prediction": "Predictions too low",
    "missed-positives": "Missed positives",
    "false-alarms": "False alarms",
    "relative-error": "High relative error",
    "high-loss": "High loss",
}
FAULTS = tuple(KINDS)[:3]
_LOSS_NAMES = {
    "missed-positives": "false-negative",
    "false-alarms": "false-positive",
    "relative-error": "relative",
}
_VERY_UNLIKELY = 0.001


class Audited(Protocol):
    """The part of an Audit that is shown."""

    @property
    def findings(self) -> "pl.DataFrame": ...
    @property
    def results(self) -> Mapping[str, object]: ...
    @property
    def overall(self) -> Mapping[str, Any]: ...
    @property
    def loss(self) -> Loss: ...
    @property
    def notes(self) -> list[str]: ...


class Section(NamedTuple):
    title: str
    explanation: str
    findings: list[dict[str, Any]]


def sentence(
    finding: Mapping[str, Any],
    loss: Loss,
    overall: Mapping[str, Any],
    overall_error: float,
    confusion: tuple[str, str, float] | None,
) -> str:
    """`overall_error` is the whole table's, in the measure of the finding's kind."""
    kind, calibration = finding["kind"], predicted_against_actual(finding, loss)
    if kind == "worse-than-baseline":
        facts = [against_baseline(finding, loss), calibration]
    elif kind in FAULTS:
        facts = [calibration]
    else:
        name = _LOSS_NAMES.get(kind, loss.name)
        own = f"{loss_phrase(name, finding['error_mean'])}, against {loss_value(name, overall_error)} overall"
        facts = [own, calibration]
    if confusion:
        actual, predicted, share = confusion
        facts.append(f"Most often {actual} is taken for {predicted} ({percent(share)} of the mistakes)")
    if "in_fault" in finding:
        rank, share = finding["in_fault"]
        facts.append(f"{percent(share)} of these rows lie in finding {rank}")
    if finding["fault"]:
        facts.append(f"{'Very unlikely' if finding['p_value'] < _VERY_UNLIKELY else 'Unlikely'} to be chance")
    return f"{finding['description']} ({counted(finding['size'], 'row')}): {'. '.join(filter(None, facts))}."


def headline(audit: Audited) -> str:
    faults, rows = audit.findings["fault"].sum(), counted(audit.overall["size"], "row")
    if not set(audit.results) & set(FAULTS):
        return f"{counted(len(audit.findings), 'slice')} with high errors in {rows}"
    return f"{counted(int(faults), 'fault') if faults else 'No fault found'} in {rows}"


def overall_line(audit: Audited) -> str:
    return f"Overall: {quality(audit.overall, audit.loss)}."


def sections(audit: Audited) -> list[Section]:
    """Those that have findings. Each finding gains `title`, which names its kinds."""
    findings = [
        row | {"title": "; ".join([KINDS[row["kind"]], *(KINDS[kind].lower() for kind in row["also"])])}
        for row in audit.findings.to_dicts()
    ]
    hard = "Errors are high here, but nothing shows that another model would do better."
    if not set(audit.results) & set(FAULTS):
        task = audit.loss.task
        other = " or probabilities" * bool(task and task.positive and task.prediction_kind == "class")
        hard = f"Errors are high here. To tell if a model could do better, give {option('baseline')}{other}."
    both = [
        Section(
            "Faults",
            "The model is wrong here in a way that can be fixed.",
            [f for f in findings if f["fault"]],
        ),
        Section("Hard rows", hard, [f for f in findings if not f["fault"]]),
    ]
    return [section for section in both if section.findings]


def as_text(audit: Audited) -> str:
    lines = [headline(audit), overall_line(audit)]
    for section in sections(audit):
        lines += ["", f"{section.title}. {section.explanation}"]
        lines += [f"{row['rank']:>3}. {row['title']}: {row['sentence']}" for row in section.findings]
    return "\n".join(map(visible, [*lines, "", *(f"Note: {note}" for note in audit.notes)]))


def checked_kinds(kinds: str | Iterable[str], asked: Sequence[str] = tuple(KINDS)) -> list[str]:
    """With `fault` spelled out. A gate on kinds that were not asked could never close, so it is refused."""
    given, name = [kinds] if isinstance(kinds, str) else list(kinds), option_name("fail_on")
    for kind in given:
        if kind not in (*KINDS, "fault"):
            advice = suggest(str(kind), ["fault", *KINDS])
            raise OptionError(f"{name} names {kind!r}, which is no kind of finding. {advice}")
    wanted = [own for kind in given for own in (FAULTS if kind == "fault" else [kind])]
    if not set(wanted) & set(asked):
        advice = f"Give {option('baseline')}, or choose" if FAULTS[0] in wanted else "Choose"
        raise OptionError(
            f"{name} is {','.join(given)!r}, which does not apply to these predictions, so it could never "
            f"fail. {advice} from {', '.join(asked)}."
        )
    return wanted
