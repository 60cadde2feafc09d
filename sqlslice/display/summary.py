"""A search or an audit as a page shows it: a summary in plain sentences, and sections of findings."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlslice.display.audit import FAULTS, KINDS, Audited, Section, sections, sentence
from sqlslice.display.figures import (
    loss_value,
    own_loss,
    percent,
    quality,
)
from sqlslice.display.slices import UNCONFIRMED, Listing, with_predicates
from sqlslice.display.text import times
from sqlslice.errors import counted
from sqlslice.measures.losses import LOSSES, Loss

Row = dict[str, Any]

CONFIRMED = (
    "A finding is confirmed if chance is unlikely to explain it, allowing for all slices that were tried."
)
GLOSSARY = {
    "Slice": "The rows that meet a few conditions. A condition is also called a predicate.",
    "Confirmed": CONFIRMED,
    "Lift": "A slice's error as a multiple of that of all rows.",
    "Score": "What slices are ranked by. It rises with a slice's lift and with its size.",
    "95% interval": "Where the slice's true error probably lies.",
}


def interval(row: Mapping[str, Any], loss: Loss) -> str:
    return " to ".join(loss_value(loss.name, row[end]) for end in ("ci_low", "ci_high"))


def picture_legend(conditions: int) -> str:
    others = " Each picture shows the rows that meet the other conditions." * (conditions > 1)
    return f"Red bars lie in the slice, and grey ones outside it.{others}"


def without(predicate: Row, finding: Row) -> str:
    """What a finding would be without one of its conditions."""
    lifts = f"{times(predicate['lift_without'])} in place of {times(finding['lift'])}"
    rows = counted(predicate["size_without"], "row")
    return f"Without {predicate['description']}: {rows}, and a lift of {lifts}."


def facts(finding: Row) -> str:
    """The part of a finding's sentence that follows its description."""
    return finding["sentence"].removeprefix(finding["description"])


def audit_sections(audit: Audited) -> list[Section]:
    """Each finding gains its `predicates` and its `weight`."""
    results: Mapping[str, Any] = audit.results
    found = sections(audit)
    for finding in (finding for section in found for finding in section.findings):
        rank, finding["weight"] = finding["result_rank"], weight(finding, audit.overall, audit.loss)
        finding["predicates"] = (
            with_predicates(results[finding["kind"]])[rank - 1]["predicates"] if rank else []
        )
    return found


def question_sections(audit: Audited, kind: str) -> list[Section]:
    """One question's slices before any were merged, after the whole table if that is at fault."""
    results: Mapping[str, Any] = audit.results
    merged = [row for section in audit_sections(audit) for row in section.findings]
    whole = [
        row | {"rank": None} for row in merged if kind in (row["kind"], *row["also"]) and not row["level"]
    ]
    findings = whole + _worded(results[kind], audit.loss, kind)
    if kind not in (FAULTS[0], "high-loss"):  # its `loss_mean` is not of the audit's loss
        findings = [row | {"loss_mean": None} for row in findings]
    return [Section(KINDS[kind], CONFIRMED, findings)] if findings else []


def search_sections(result: Listing, loss: Loss, without: Collection[str] = ()) -> list[Section]:
    """The slices apart from some conditions, worded as an audit's findings are. Their `kind` is None."""
    findings = [
        row | {"kind": None} for row in _worded(result, loss, _kind_of(loss)) if row["where"] not in without
    ]
    both = [
        Section("Where the error is highest", CONFIRMED, [row for row in findings if row["significant"]]),
        Section(UNCONFIRMED, "More rows would tell.", [row for row in findings if not row["significant"]]),
    ]
    return [section for section in both if section.findings]


def _worded(result: Listing, loss: Loss, kind: str) -> list[Row]:
    findings = with_predicates(result)
    for row in findings:
        row |= {"kind": kind, "title": KINDS[kind], "fault": kind in FAULTS and row["significant"]}
        row["sentence"] = sentence(row, loss, {}, result.error_mean, None)
    return findings


def _kind_of(loss: Loss) -> str:
    return FAULTS[0] if loss.baseline else str(loss.name) if loss.signed else "high-loss"


def measured_sentence(figures: Row, loss: Loss, overall: Row) -> str:
    """The figures of any rows, after a description of them."""
    if figures["error_mean"] is None:
        return f"{counted(figures['size'], 'row')}, with no error to measure."
    finding = figures | {"kind": _kind_of(loss), "fault": False, "description": ""}
    text = sentence(finding, loss, overall, overall["error_mean"], None).partition(": ")[2]
    return f"{counted(figures['size'], 'row')}: {text}"


def weight(finding: Row, overall: Mapping[str, Any], loss: Loss) -> str:
    """How much of the rows, and of all error, lies in a finding."""
    rows = finding["size"] / overall["size"]
    own, whole = (each.get("loss_mean") for each in (finding, overall))
    if own is None and finding.get("kind") is None and not loss.baseline:
        own = finding["error_mean"]
    text = f"These are {percent(rows)} of the rows"
    # Under weights or a ratio, a slice's share of the error does not follow from its mean and size.
    if own is None or not whole or loss.signed or loss.mass or loss.weight:
        return f"{text}."
    if (extra := own - (finding.get("baseline_loss_mean") or own)) > 0 and finding.get("kind") in (
        None,
        FAULTS[0],
    ):
        return f"{text}. With the baseline on them, all error would be {percent(rows * extra / whole)} lower."
    return f"{text}, and they hold {percent(rows * own / whole)} of all error."


def summary(found: list[Section], overall: Row, loss: Loss, audited: bool = False) -> dict[str, str]:
    """Plain answers, by their question. `audited` tells that faults were looked for."""
    findings = [finding for section in found for finding in section.findings]
    answers = {"How good is the model?": _quality(overall, loss)}
    faults, confirmed = (
        sum(bool(finding[name]) for finding in findings) for name in ("fault", "significant")
    )
    if faults:
        kinds = dict.fromkeys(row["title"].partition(";")[0].lower() for row in findings if row["fault"])
        wrong = f"It has {counted(faults, 'fault')} that a better model would avoid: {'; '.join(kinds)}."
    elif audited:
        versus = ", nor worse than the baseline" * bool(loss.baseline)
        wrong = f"No fault was found: no group's predictions are clearly too high or too low{versus}."
        wrong += " Some rows are harder than others." * bool(confirmed)
    else:
        wrong = f"Its error is clearly higher in {counted(confirmed, 'group')} of rows." * bool(confirmed)
    if not findings:
        return answers | {"What is wrong?": f"{wrong} No group of rows stands out from the rest.".strip()}
    first = findings[0]
    sure = "All findings are" if confirmed > 1 else "The finding is"
    if confirmed < len(findings):
        sure = f"Of {counted(len(findings), 'finding')}, {confirmed} {'is' if confirmed == 1 else 'are'}"
    return answers | {
        "What is wrong?": wrong or "Some groups of rows have higher errors, but that may be chance.",
        "For whom, most of all?": f"{first['title']}: {first['sentence']}",
        "How much does it matter?": first.get("weight") or weight(first, overall, loss),
        "How sure are we?": f"{sure} confirmed. {CONFIRMED}",
    }


def _quality(overall: Row, loss: Loss) -> str:
    if not overall["size"]:
        return "There are no rows to measure it on."
    if loss.name and LOSSES[loss.name].condition:  # the other figures are of more rows
        return (
            f"On the {counted(overall['size'], 'row')} that can have this error: {own_loss(overall, loss)}."
        )
    return f"On {counted(overall['size'], 'row')}: {quality(overall, loss)}."
