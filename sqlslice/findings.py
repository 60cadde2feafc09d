"""Readies a dataset's bins and predicates for a search, runs it, and weighs the evidence for its list."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend
from sqlslice.backends.binned import Slice
from sqlslice.backends.requests import Axis
from sqlslice.features.fixed_bins import usable
from sqlslice.learning.evidence import Evidence, count_fixed, count_learned, weigh
from sqlslice.learning.groups import group_axes
from sqlslice.learning.histograms import SliceHistograms
from sqlslice.learning.learner import Effort, Learned, learn
from sqlslice.learning.likelihood import clipped_summands
from sqlslice.learning.space import coarse_axes, spaces_of
from sqlslice.learning.widening import widened
from sqlslice.measures.score import MIN_SCORE, Scorer
from sqlslice.measures.significance import LEVEL
from sqlslice.options import SearchOptions
from sqlslice.search.levels import Mode
from sqlslice.search.run import Details, Ranked, add_details, search
from sqlslice.storage.dataset import Dataset

# Predicates are learned again at the latest when the table has grown or shrunk by the first share, or when
# the rows added and removed make up the second. Learning on like rows only trades a list for an equal one.
_RELEARNED_GROWTH, _RELEARNED_TURNOVER = 0.3, 1.0
# However sure, it is no fault if the errors of one sign outweigh the others by less than this share of all.
LEAST_IMBALANCE = 0.05
# A loss that is this much above the baseline's matters even where both are too small to score.
_LEAST_REGRESSION = 0.1


@dataclass
class Findings:
    ranked: Ranked
    details: Details
    evidence: Evidence
    combined: Array  # marks the cache's predicates that the search combined
    notes: list[str] = field(default_factory=list)


def find_slices(dataset: Dataset, rows: Backend, options: SearchOptions, mode: Mode) -> Findings:
    notes = _refit_if_needed(dataset, rows, bool(options.learn))
    findings = (_on_learned_predicates if options.learn else _on_fixed_bins)(dataset, rows, options, mode)
    return replace(findings, notes=notes + findings.notes)


def _refit_if_needed(dataset: Dataset, rows: Backend, learning: bool) -> list[str]:
    if not dataset.consistent:
        dataset.check_errors(rows, whole_table=False)
        dataset.refit(rows)
        return ["The stored sums disagreed with the stored rows, so the search started afresh."]
    # Learning has no use for the fixed bins, unless the user chose them.
    fixed = ("fixed",) if learning else ("fixed", "any")
    outgrown = [
        each.name
        for each in dataset.features
        if each.has_unseen_values or (each.use in fixed and each.is_outgrown)
    ]
    if not outgrown:
        return []
    dataset.refit(rows)
    return [
        f"The rows have outgrown the bins of {', '.join(map(repr, outgrown))}, so the borders were fitted "
        "again and the search started afresh."
    ]


def bin_frequent_values(dataset: Dataset, rows: Backend, options: SearchOptions) -> None:
    """Give a bin to every category that could fill a slice."""
    support = options.support(dataset.rows)
    if hiding := [feature for feature in dataset.features if feature.rare_bound >= support]:
        dataset.recount_categories(hiding, rows, support / 2)


def _on_fixed_bins(dataset: Dataset, rows: Backend, options: SearchOptions, mode: Mode) -> Findings:
    if dataset.learned:
        dataset.forget_sums()
    bin_frequent_values(dataset, rows, options)
    cache, run = dataset.cache, dataset.runner(rows)
    combined = usable(cache.predicates, cache.features, options.ranges)
    ranked = search(cache, run, options, mode, combined)
    details = add_details(ranked.listed, cache, run)
    hypotheses = np.full(len(ranked.listed), count_fixed(cache, ranked.scorer, combined, ranked.exact_level))
    if dataset.options.group and ranked.listed:
        _read_histograms(dataset, rows, ranked, [], group_axes(cache.features, {}, dataset.options.group))
    return Findings(ranked, details, _weigh(dataset, ranked, details, hypotheses), combined)


def _on_learned_predicates(dataset: Dataset, rows: Backend, options: SearchOptions, mode: Mode) -> Findings:
    """The predicates stay until histograms show that errors have moved, or another slice makes the list."""
    learned, histograms = dataset.learned, dataset.histograms
    current = learned and learned.options == options and not _is_dated(learned, dataset.rows)
    if learned and current and histograms and not histograms.have_moved(Scorer(options, dataset.cache.table)):
        ranked, combined = _search_learned(dataset, rows, learned, mode)
        if set(ranked.listed) <= set(histograms.slices):
            return _confirm(dataset, rows, learned, mode, ranked, combined)
    if not dataset.ready_to_learn:
        dataset.refit(rows)
    bin_frequent_values(dataset, rows, options)
    learned = _learn(dataset, rows, options, Effort())
    return _confirm(dataset, rows, learned, mode, *_search_learned(dataset, rows, learned, mode))


def _is_dated(learned: Learned, rows: int) -> bool:
    growth, turnover = abs(rows - learned.rows), learned.changed
    return growth > _RELEARNED_GROWTH * learned.rows or turnover > _RELEARNED_TURNOVER * learned.rows


def _learn(dataset: Dataset, rows: Backend, options: SearchOptions, effort: Effort) -> Learned:
    scorer = Scorer(options, dataset.table_of(rows, dataset.loss.guide or dataset.measure))
    predicates, learned = learn(dataset.features, scorer, dataset.runner(rows), dataset.options.group, effort)
    dataset.use_predicates(predicates, learned)
    return learned


def find_rules(dataset: Dataset, rows: Backend, options: SearchOptions, effort: Effort) -> Findings:
    """The confirmed slices that are large enough, as learned: no search cuts them to their worst part."""
    learned = _learn(dataset, rows, options, effort)
    cache, run, scorer = dataset.cache, dataset.runner(rows), Scorer(options, dataset.cache.table)
    ranked = Ranked(scorer, learned.slices, learned.exact_level, cache.summands.no_sums(1), learned.stats)
    ranked.went_deeper = True
    details = add_details(ranked.listed, cache, run)
    while dataset.measure.signed and (wider := widened(ranked.listed, details, scorer)) != ranked.listed:
        ranked.listed, details = wider, add_details(wider, cache, run)
    if learned.groups or (ranked.listed and dataset.measure.is_plain):
        _read_histograms(dataset, rows, ranked, [], learned.groups)
    evidence = _weigh(dataset, ranked, details, count_learned(ranked.listed, cache, scorer))
    scores = scorer.best_score(details.sums)
    matters = _matters(details, scorer)
    kept = np.flatnonzero(matters & (evidence.p_values <= LEVEL))
    kept = kept[np.argsort(-scores[kept], kind="stable")][: options.k]
    ranked.listed = [ranked.listed[place] for place in kept]
    evidence = evidence.of(kept)
    return Findings(
        ranked, add_details(ranked.listed, cache, run), evidence, np.ones(len(cache.predicates), bool)
    )


def _matters(details: Details, scorer: Scorer) -> Array:
    sums, value = details.sums, scorer.summands.value
    large = scorer.best_score(sums) > MIN_SCORE
    if (name := "baseline_loss_mean_total") in details.reported.names:
        large |= value("error", sums.error) > _LEAST_REGRESSION * value(name, details.reported.named(name))
    return large & (sums.error > LEAST_IMBALANCE * sums.magnitude)


def _search_learned(dataset: Dataset, rows: Backend, learned: Learned, mode: Mode) -> tuple[Ranked, Array]:
    cache = dataset.cache
    sizes = cache.predicates.sizes([feature.counts for feature in cache.features])
    combined = (sizes > 0) & (sizes < dataset.rows)
    least = learned.options.least_rows(dataset.rows)
    small = {part: least for part in learned.small if combined[list(part)].all()}
    return search(cache, dataset.runner(rows), learned.options, mode, combined, small), combined


def _confirm(
    dataset: Dataset, rows: Backend, learned: Learned, mode: Mode, ranked: Ranked, combined: Array
) -> Findings:
    """A slice that lacks the support stays in the list only if it is confirmed."""
    cache, stats = dataset.cache, ranked.stats
    while True:
        details = add_details(ranked.listed, cache, dataset.runner(rows))
        if ranked.scorer.can_score:
            axes = coarse_axes(cache.features) if mode.stores else []
            _read_histograms(dataset, rows, ranked, axes, learned.groups)
        evidence = _weigh(dataset, ranked, details, count_learned(ranked.listed, cache, ranked.scorer))
        weak = (details.sums.size < ranked.scorer.support) & (evidence.p_values > LEVEL)
        if not weak.any():
            break
        learned.small = [part for part in learned.small if part not in _chosen(ranked.listed, weak)]
        ranked, _ = _search_learned(dataset, rows, learned, mode)
    ranked.stats, learned.stats = learned.stats + stats, []
    went_deeper = learned.exact_level < min(ranked.exact_level, len(spaces_of(cache.features)))
    ranked = replace(ranked, exact_level=learned.exact_level, went_deeper=True) if went_deeper else ranked
    return Findings(ranked, details, evidence, combined, learned.notes)


def _chosen(slices: Sequence[Slice], mask: Array) -> list[Slice]:
    return [part for part, chosen in zip(slices, mask, strict=True) if chosen]


def _read_histograms(
    dataset: Dataset, rows: Backend, ranked: Ranked, axes: list[Axis], groups: list[Axis]
) -> None:
    if dataset.histograms is None or not set(ranked.listed) <= set(dataset.histograms.slices):
        histograms = SliceHistograms(clipped_summands(ranked.scorer), ranked.listed, axes, groups)
        dataset.histograms = histograms.read(dataset.runner(rows), dataset.cache.predicates)


def _weigh(dataset: Dataset, ranked: Ranked, details: Details, log_hypotheses: Array) -> Evidence:
    given = bool(dataset.options.group)
    return weigh(
        ranked.listed,
        details.sums,
        log_hypotheses,
        ranked.scorer,
        dataset.features,
        dataset.histograms,
        given,
        details.reported,
    )
