"""Learns the predicates of a search from the errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlslice import progress
from sqlslice.backends.backend import Run
from sqlslice.backends.binned import Slice
from sqlslice.backends.requests import Axis, Region
from sqlslice.features.feature import Feature
from sqlslice.features.fixed_bins import fixed_predicates, usable
from sqlslice.features.predicates import Predicate, Predicates, Rule
from sqlslice.learning.covering import Covering
from sqlslice.learning.grouped_rules import GroupedRules
from sqlslice.learning.growth import Growth
from sqlslice.learning.seeds import Seeds, best_slices, best_values, find_seeds
from sqlslice.learning.space import Space, spaces_of
from sqlslice.learning.statistics import RegionStatistics
from sqlslice.measures.score import Scorer
from sqlslice.options import SearchOptions
from sqlslice.search.levels import LevelStats

# Learning looks for at least so many slices, so that a shorter list is the start of a longer one.
_LEAST_SLICES = 10
_MOST_OUTLYING_GROUPS = 5


@dataclass
class Learned:
    """What learning found, beside the predicates."""

    options: SearchOptions
    slices: list[Slice]
    small: list[Slice]  # those that may be listed without the support
    groups: list[Axis]  # of the features that may group the rows
    exact_level: int
    notes: list[str]
    rows: int  # at the time
    changed: int = 0  # rows added and removed since
    stats: list[LevelStats] = field(default_factory=list)  # of the search for seeds, until it is reported


class Effort(NamedTuple):
    """Less than the default will do where only the main slices are needed, and no search follows."""

    seed_level: int | None = None  # the most predicates of a seed; it may grow to the options' depth
    rounds: int = 4  # of sequential covering
    keeps_seeds: bool = True  # the predicates of seeds that no rule explains


class _Rules(NamedTuple):
    rules: list[Rule]
    others: list[Rule]  # only their predicates are kept
    severe: list[Rule]
    seeds: Seeds


def learn(
    features: Sequence[Feature], scorer: Scorer, run: Run, group: str | bool | None, effort: Effort
) -> tuple[Predicates, Learned]:
    progress.report("Learning predicates", 0)
    options, spaces = scorer.options, spaces_of(features)
    found, suspects = _Rules([], [], [], Seeds([], [], scorer.depth(len(features)), [], [])), []
    if scorer.can_score and spaces:
        statistics = RegionStatistics(run, scorer, spaces)
        grouped = GroupedRules(features, statistics, scorer, group)
        found, suspects = _learn_rules(statistics, grouped, run, scorer, effort), grouped.suspects
        # The worst of many groups that all differ are the tail of their scatter, and hide what they share.
        if identifiers := grouped.listed_identifiers:
            outliers = [
                rule for rule in found.rules if 0 < _values(rule, identifiers) <= _MOST_OUTLYING_GROUPS
            ]
            statistics.leave_out(identifiers)
            found = _learn_rules(statistics, grouped, run, scorer, effort)
            found = found._replace(rules=found.rules + outliers)
    rules, others, severe, seeds = found
    predicates = _in_order({each for rule in (*rules, *others, *severe) for each in rule}, features)
    number = {predicate: place for place, predicate in enumerate(predicates.listed)}
    slices, rare = ([tuple(map(number.__getitem__, rule)) for rule in own] for own in (rules, severe))
    small = list(dict.fromkeys(slices + rare)) if options.min_support is None else []
    return predicates, Learned(
        options, slices, small, suspects, seeds.exact_level, seeds.notes, scorer.rows, stats=seeds.stats
    )


def _learn_rules(
    statistics: RegionStatistics, grouped: GroupedRules, run: Run, scorer: Scorer, effort: Effort
) -> _Rules:
    if not statistics.spaces:
        return _Rules([], [], [], Seeds([], [], scorer.depth(1), [], []))
    growth, most = Growth(statistics, scorer), max(scorer.options.k, _LEAST_SLICES)
    covering = Covering(statistics, growth, scorer)
    statistics.fetch([(Region(), statistics.coarse)])
    seeds = find_seeds(statistics, run, effort.seed_level, most)
    novel = covering.novel(seeds.rules)
    rules, slope, peaks = covering.cover(novel[:_LEAST_SLICES], seeds.reserve, most, effort.rounds)
    values = best_values(statistics) if effort.keeps_seeds else []
    unexplained = covering.not_explained(novel + values, rules) if effort.keeps_seeds else []
    rules, others = covering.backfit(rules, unexplained)
    readable = [rule for rule in others if rule not in novel or _is_readable(rule, statistics.spaces)]
    if effort.keeps_seeds and not scorer.options.distinct:
        singles = [(each,) for rule in best_slices(statistics, run) for each in rule]
        readable += values + [rule for rule in singles if _is_readable(rule, statistics.spaces)]
    rules = grouped.allow_for_groups(list(dict.fromkeys(rules + slope)), growth)
    return _Rules(rules, readable + peaks, covering.severe_values(), seeds)


def _values(rule: Rule, features: set[int]) -> int:
    """How many values of these features the rule holds."""
    return sum(high - low + 1 for each in rule if each.feature in features for low, high in each.runs)


def _is_readable(seed: Rule, spaces: dict[int, Space]) -> bool:
    """A seed's bins may lump values together that have nothing in common."""
    return all(spaces[each.feature].is_range_or_value(each) for each in seed)


def _in_order(learned: set[Predicate], features: Sequence[Feature]) -> Predicates:
    """With every predicate of the features whose bins the user chose; by column and then by value."""
    if any(feature.use == "fixed" for feature in features):
        fixed = fixed_predicates(features)
        existing = zip(fixed.listed, usable(fixed, features, ranges=True), strict=True)
        learned |= {each for each, exists in existing if exists and features[each.feature].use == "fixed"}

    def order(predicate: Predicate) -> tuple:
        feature, (low, high) = features[predicate.feature], predicate.runs[0]
        value = [feature.value_of(low)] if feature.kind == "category" and 0 < low <= feature.bins else []
        return predicate.feature, high == 0, predicate.runs[-1][1] > feature.other, value, predicate.runs

    return Predicates(sorted(learned, key=order))
