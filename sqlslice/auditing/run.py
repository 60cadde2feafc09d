"""Runs an audit. Its questions share one reading and binning of the rows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import polars as pl

from sqlslice.auditing.merging import merge_findings
from sqlslice.auditing.questions import is_own_question, questions_for, refuse_own_question
from sqlslice.auditing.result import Audit
from sqlslice.backends.backend import Backend
from sqlslice.compare.figures import ALL_ROWS, usual_figures
from sqlslice.display.audit import FAULTS, sentence
from sqlslice.findings import LEAST_IMBALANCE, Findings, bin_frequent_values, find_rules, find_slices
from sqlslice.learning.evidence import table_design_effect
from sqlslice.learning.learner import Effort
from sqlslice.listing import as_result
from sqlslice.measures.figures import figures_of
from sqlslice.measures.significance import LEVEL, log_p_value_above_0
from sqlslice.measures.sums import Sums
from sqlslice.options import DataOptions, SearchOptions, split_options
from sqlslice.readers import ReadOptions
from sqlslice.result import Result
from sqlslice.search.levels import Mode
from sqlslice.searching import scanned
from sqlslice.storage.dataset import Dataset, fit_bins
from sqlslice.tasks.confusion import main_confusions
from sqlslice.tasks.setup import Source, set_up

# For each sort of question, the search options unless others are given, and the effort. A fault matters even
# if it holds only half a percent of all error.
_FOR_FAULTS = {"alpha": 0.995, "min_gain": 0.035, "k": 5}, Effort(seed_level=2, rounds=3, keeps_seeds=False)
_FOR_HIGH_LOSS = {"k": 3}, Effort(seed_level=2, rounds=2, keeps_seeds=False)
_FOR_OTHERS = {"k": 3}, Effort(seed_level=1, rounds=1, keeps_seeds=False)
# Hard rows that are more than this share of the table only say where the easy ones are.
_MOST_HARD_ROWS = 2 / 3
# The whole table counts as so many hypotheses, so that all questions together keep to the level.
_TABLE_HYPOTHESES = 10
_MEANS = ("label_mean", "prediction_mean", "loss_mean", "baseline_loss_mean")


def audit(
    data: object, *, memory_limit: str | None = None, threads: int | None = None, **options: Any
) -> Audit:
    """Say where a model is wrong and where its rows are merely hard, and keep nothing.

    `data` and the options are those of `find`.

    >>> import sqlslice, sqlslice.demo
    >>> audit = sqlslice.audit(sqlslice.demo.flights(), label="arr_delay", prediction="predicted_delay")
    >>> list(audit.results)
    ['over-prediction', 'under-prediction', 'relative-error', 'high-loss']
    """
    with opened_for_audit(data, memory_limit=memory_limit, threads=threads, **options) as (source, search):
        return audit_source(source, search)


@contextmanager
def opened_for_audit(
    data: object, *, memory_limit: str | None = None, threads: int | None = None, **options: Any
) -> Iterator[tuple[Source, dict[str, Any]]]:
    """The arguments of `audit_source`, from those of `audit`."""
    reading, data_options, _ = split_options(options, ReadOptions, DataOptions, SearchOptions)
    refuse_own_question(data_options.loss)
    with scanned(data, reading, data_options, memory_limit, threads) as source:
        yield source, {name: options[name] for name in vars(SearchOptions()) if name in options}


def audit_source(source: Source, search: dict[str, Any]) -> Audit:
    options = replace(source.options, loss=None) if is_own_question(source.options.loss) else source.options
    setup = set_up(options, source.types, source.rows_where, source.earlier)
    main, rows = replace(setup.loss, condition=None), setup.rows
    questions, shared = questions_for(main), SearchOptions(**search)
    dataset = fit_bins(setup._replace(loss=main), source.types, bool(shared.learn), list(questions.values()))
    bin_frequent_values(dataset, rows, shared)
    results, wholes, notes = {}, {}, [setup.notes[0], *source.notes, *setup.notes[1:]]
    for kind, loss in questions.items():
        asked = dataset.asking(loss, rows)
        defaults, effort = (
            _FOR_FAULTS if kind in FAULTS else _FOR_HIGH_LOSS if kind == "high-loss" else _FOR_OTHERS
        )
        own = SearchOptions(**{**defaults, **search})
        found = find_rules(asked, rows, own, effort) if own.learn else find_slices(asked, rows, own, Mode())
        result = as_result(found, asked, [], approximate=False)
        # Learned slices are listed as they are: no level is searched in full.
        exact_level = 0 if own.learn else result.exact_level
        results[kind] = replace(result, notes=found.evidence.notes, exact_level=exact_level)
        if kind in FAULTS and (p_value := _p_value_of_table(asked, found)) <= LEVEL:
            wholes[kind] = p_value
        del asked, found  # with its cache
    candidates = [
        each for kind in results for each in _candidates(kind, results[kind], wholes.get(kind), dataset, rows)
    ]
    merged = merge_findings(candidates, rows, main.measure)
    findings = [each for each in merged if each["fault"] or each["size"] <= _MOST_HARD_ROWS * dataset.rows]
    conditions = [finding["where"] for finding in findings]
    measured = usual_figures(rows, main, conditions, only=_MEANS).groups if findings else pl.DataFrame()
    overall = usual_figures(rows, main, [], only=list(figures_of(main))).whole
    confusions = main_confusions(rows, main, conditions)
    for place, (finding, figures) in enumerate(zip(findings, measured.to_dicts(), strict=True)):
        finding |= {name: figures[name] for name in _MEANS if name in figures} | {"rank": place + 1}
        finding["sentence"] = sentence(
            finding, main, overall, results[finding["kind"]].error_mean, confusions[place]
        )
    schema: dict[str, Any] = {
        "kind": pl.String,
        "fault": pl.Boolean,
        "sentence": pl.String,
        **next(iter(results.values())).slices.schema,
        "also": pl.List(pl.String),
        "result_rank": pl.Int64,
    }
    frame = pl.DataFrame({name: [finding[name] for finding in findings] for name in schema}, schema)
    # Each question has its own note on groups. The one that names the most stands for all.
    return Audit(
        frame,
        results,
        overall,
        notes + max((each.notes for each in results.values()), key=lambda own: len(str(own))),
        main,
    )


def _p_value_of_table(asked: Dataset, found: Findings) -> float:
    """The whole table is at fault only if the rows outside the listed slices are too."""
    scorer, p_values = found.ranked.scorer, []
    whole = scorer.table.sums.only(scorer.summands.exact_names)
    effect = table_design_effect(asked.histograms, asked.features, scorer, bool(asked.options.group))
    for sums in (whole, Sums(whole.names, whole.array - found.details.covered.only(whole.names).array)):
        if sums.error[0] <= LEAST_IMBALANCE * sums.magnitude[0] or not sums.mass[0]:
            return 1.0
        p_values.append(_TABLE_HYPOTHESES * math.exp(log_p_value_above_0(sums, scorer) / effect))
    return max(p_values)


def _candidates(
    kind: str, result: Result, table_p_value: float | None, dataset: Dataset, rows: Backend
) -> list[dict[str, Any]]:
    """One question's confirmed slices, after the whole table if that is at fault."""
    slices = result.slices.filter("significant").with_columns(result_rank="rank")
    found = (slices.sort("error_sum", descending=True) if kind in FAULTS else slices).to_dicts()
    if table_p_value is not None:
        figures = usual_figures(rows, questions_for(dataset.loss)[kind], [], only=()).whole
        whole = {
            "description": ALL_ROWS,
            "level": 0,
            "p_value": table_p_value,
            "significant": True,
            "score": 0.0,
        }
        found.insert(0, dict.fromkeys([*result.slices.columns, "result_rank"]) | figures | whole)
    return [row | {"kind": kind, "fault": kind in FAULTS, "also": []} for row in found]
