"""Gathers the aggregates of a run or an audit, and writes them as one page."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sqlslice.auditing import Audit, audit_source, opened_for_audit
from sqlslice.compare import wording as change_words
from sqlslice.compare.other_data import ErrorOptions
from sqlslice.database import Database
from sqlslice.display import summary as words
from sqlslice.display.audit import FAULTS, Section
from sqlslice.display.figures import loss_value
from sqlslice.display.html import render_html
from sqlslice.errors import DataError, OptionError, require
from sqlslice.execution.templates import identifier
from sqlslice.measures.losses import Loss
from sqlslice.report import figures
from sqlslice.report.explorer import Explorer, table_name, totals
from sqlslice.report.stored import explorer_of, recent_changes, trend_figure
from sqlslice.report.target import write_page
from sqlslice.result import Result
from sqlslice.tasks.loss import describe_loss

PathLike = str | os.PathLike[str]

_SETTINGS = ("k", "alpha", "min_support", "max_level", "ranges", "learn", "distinct")
_DISTINCT_SETTINGS = ("min_gain", "min_z", "min_novelty")
# Each picture costs a scan of the rows, and nobody reads more.
_PICTURED_FINDINGS = 25
_UNKNOWN_LOSS = Loss(None, "")


def write_report(db: Database, path: PathLike, run_id: int | None = None) -> Path:
    """Write the report of the last run, or of an earlier one, and return its path."""
    return write_page(path, lambda: _run_page(db, db.result(run_id)), db)


def write_audit(data: object, path: PathLike, **options: Any) -> Audit:
    """Audit data or a Database with the options of `audit`, write the report, and return the audit."""
    if isinstance(data, Database):
        audit = data.audit(**options)
        source = data.source(**{name: options[name] for name in vars(ErrorOptions()) if name in options})
        explorer = Explorer(source, audit.loss, f"{identifier(data.schema)}.loaded")
        write_page(path, lambda: _audit_page(audit, explorer), data)
        return audit
    with opened_for_audit(data, **options) as (source, search):
        audit = audit_source(source, search)
        write_page(path, lambda: _audit_page(audit, Explorer(source, audit.loss, table_name(data))), None)
    return audit


def _audit_page(audit: Audit, explorer: Explorer) -> str:
    found, loss = words.audit_sections(audit), explorer.loss
    return _render(
        found,
        loss,
        pictures=_illustrate(found, explorer, audit.overall),
        summary=words.summary(found, audit.overall, loss, audited=bool(set(audit.results) & set(FAULTS))),
        subject=_subject(explorer),
        notes=audit.notes,
    )


def _run_page(db: Database, result: Result) -> str:
    """Only the rows of the last run are at hand, so only its page has an audit and pictures of the error."""
    history, explorer = db.history(), explorer_of(db)
    run = history.row(by_predicate=pl.col("run_id") == result.run_id, named=True)
    # A load that has been replaced took the definition of its errors with it.
    is_loaded = run["load_id"] == db.dataset().load_id
    is_last = is_loaded and result.run_id == history["run_id"][-1]
    loss = explorer.loss if is_loaded else _UNKNOWN_LOSS
    overall = explorer.overall(result) if is_last else totals(result)
    audit = _audit_of(db, explorer) if is_last and result.rows else None
    faults = [own for own in words.audit_sections(audit) if own.findings[0]["fault"]] if audit else []
    told = [finding["where"] for section in faults for finding in section.findings]
    found = [*faults, *words.search_sections(result, loss, without=told)]
    pictures = _illustrate(found, explorer, overall, draw=is_last and explorer.has_rows)
    if trend := trend_figure(db, result, explorer):
        pictures["trend"] = trend.to_plotly_json()
    if len(result.slices):
        pictures["size"] = figures.size_against_error(result.slices, result.error_mean).to_plotly_json()
    if len(result.pruning):
        pictures["pruning"] = figures.pruning_per_level(result.pruning).to_plotly_json()
    changes = recent_changes(db) if is_last else None
    summary = words.summary(found, overall, loss, audited=audit is not None)
    if changes:
        summary["What has changed lately?"] = f"{change_words.changes_headline(changes)[0]}."
    return _render(
        found,
        loss,
        pictures=pictures,
        summary=summary,
        subject=_subject(explorer) if is_loaded else "The rows of this run are no longer stored.",
        notes=result.notes,
        result=result,
        run=run,
        changes=changes,
        diff=db.diff(after=result.run_id).to_dicts() if result.run_id != 1 else [],
        settings=_settings(run),
        fates={name: title for name, (title, _) in figures.FATES.items() if result.pruning[name].sum()},
    )


def _audit_of(db: Database, explorer: Explorer) -> Audit | None:
    """None if no fault could be told: without predictions or a baseline, or for rows unfit to load."""
    options = explorer.source.options
    with suppress(DataError, OptionError):
        audit = db.audit() if explorer.has_rows and (options.label or options.baseline) else None
        return audit if audit and set(audit.results) & set(FAULTS) else None
    return None


def _illustrate(
    found: Sequence[Section], explorer: Explorer, overall: dict[str, Any], draw: bool = True
) -> dict[str, Any]:
    """Give each finding its `loss`, `statement` and `weight`. Returns the pictures by their ids."""
    pictures = {}
    for place, finding in enumerate(finding for section in found for finding in section.findings):
        loss = finding["loss"] = explorer.asking(finding["kind"])
        finding["statement"] = explorer.statement(loss, finding["where"])
        finding.setdefault("weight", words.weight(finding, overall, explorer.loss))
        for number, predicate in enumerate(
            finding["predicates"] if draw and place < _PICTURED_FINDINGS else []
        ):
            predicate["picture"] = name = f"along-{place}-{number}"
            pictures[name] = figures.error_along(
                explorer.profile(loss, finding["predicates"], predicate), loss
            )
    return pictures


def _subject(explorer: Explorer) -> str:
    options = explorer.source.options
    rows = f" Only rows where {options.filter} count." if options.filter else ""
    return describe_loss(replace(options, loss=explorer.stored_loss.name), explorer.stored_loss) + rows


def _settings(run: dict[str, Any]) -> dict[str, object]:
    names = _SETTINGS + (_DISTINCT_SETTINGS if run["distinct"] else ())
    settings = {name: run[name] for name in names if run.get(name) is not None}
    return settings | ({"max_level": "unlimited"} if run["max_level"] is None else {})


def _render(found: Sequence[Section], loss: Loss, **values: Any) -> str:
    return render_html(
        "report",
        found=found,
        loss=loss,
        say=words,
        change_words=change_words,
        loss_value=loss_value,
        plotly=require("plotly.offline", "report").get_plotlyjs(),
        **{"run": None, "changes": None, "diff": []} | values,
    )
