"""Learns the predicates of a search from the errors."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlslice.backends.backend import Run
from sqlslice.backends.binned import Slice
from sqlslice.backends.requests import Axis
from sqlslice.features.derived import grouped_column, names_an_identifier
from sqlslice.features.fixed_bins import fixed_predicates, usable
from sqlslice.features.predicates import Predicate, Predicates
from sqlslice.learning.covering import MOST_ROUNDS, Covering
from sqlslice.learning.grid import Seeds, grid_seeds
from sqlslice.learning.space import Rule, Space, spaces_of
from sqlslice.learning.statistics import RegionStatistics
from sqlslice.measures.score import Scorer
from sqlslice.options import SearchOptions
from sqlslice.search.cache import SliceCache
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
    """Limits for learning that only needs the main slices, and not the predicates for a search."""

    grid_level: int  # the most predicates of a seed; it may grow to the options' depth
    rounds: int  # of sequential covering


def learn(
    cache: SliceCache,
    run: Run,
    options: SearchOptions,
    group: str | bool | None,
    effort: Effort | None = None,
) -> tuple[Predicates, Learned]:
    scorer, spaces = Scorer(options, cache.table), spaces_of(cache.features)
    found = _learn_rules(cache, run, scorer, spaces, group, effort)
    # The worst of many groups that all differ are the tail of their scatter, and would hide what they share.
    if groups_used := found.groups_used:
        outliers = [
            rule
            for rule in found.rules
            if (own := [each for each in rule if each.feature in groups_used])
            and sum(high - low + 1 for each in own for low, high in each.runs) <= _MOST_OUTLYING_GROUPS
        ]
        rest = {own: space for own, space in spaces.items() if own not in groups_used}
        again = _learn_rules(cache, run, scorer, rest, group, effort, found.suspects)
        found = again._replace(rules=again.rules + outliers)
    rules, others, severe, seeds, suspects, _ = found
    predicates = _in_order({each for rule in (*rules, *others, *severe) for each in rule}, cache)
    number = {predicate: place for place, predicate in enumerate(predicates.listed)}
    slices = [tuple(map(number.__getitem__, rule)) for rule in rules]
    small = list(dict.fromkeys(slices + [(number[predicate],) for (predicate,) in severe]))
    small *= options.min_support is None
    return predicates, Learned(
        options, slices, small, suspects, seeds.exact_level, seeds.notes, scorer.rows, stats=seeds.stats
    )


class _Rules(NamedTuple):
    rules: list[Rule]
    others: list[Rule]  # only their predicates are kept
    severe: list[Rule]
    seeds: Seeds
    suspects: list[Axis]
    groups_used: set[int]  # the identifiers that group the rows and that some rule has listed values of


def _learn_rules(
    cache: SliceCache,
    run: Run,
    scorer: Scorer,
    spaces: dict[int, Space],
    group: str | bool | None,
    effort: Effort | None,
    suspects: list[Axis] | None = None,
) -> _Rules:
    options = scorer.options
    if not (scorer.can_score and spaces):
        return _Rules([], [], [], Seeds([], scorer.depth(len(cache.features)), [], []), suspects or [], set())
    covering = Covering(cache, RegionStatistics(run, scorer, spaces, options.least_rows(scorer.rows)), scorer)
    suspects = suspects or covering.suspected_groups(group)
    wider = replace(options, k=max(options.k, _LEAST_SLICES))
    if effort:
        wider = replace(options, max_level=min(effort.grid_level, options.depth or effort.grid_level))
    seeds = grid_seeds(cache, run, wider, spaces, covering.promising_features())
    rounds = effort.rounds if effort else MOST_ROUNDS
    rules, broad = covering.cover(seeds.rules[:_LEAST_SLICES], wider.k, rounds)
    unexplained = [] if effort else covering.not_explained(seeds.rules[:_LEAST_SLICES], rules)
    rules, others = covering.backfit(rules, unexplained)
    rules = list(dict.fromkeys(rules + broad))
    rhos = covering.group_correlations(rules, suspects, bool(group))
    names = {grouped_column(cache.features[own]) for own in rhos}
    groups_used = {
        each.feature
        for rule in rules
        for each in rule
        if not (space := spaces[each.feature]).has_ranges
        and space.feature.name in names
        and (group or names_an_identifier(space.feature.name, space.bins))
    }
    rules = covering.allow_for_groups(rules, [axis for axis in suspects if rhos.get(axis.feature)], rhos)
    others += seeds.rules[_LEAST_SLICES * options.distinct :]
    return _Rules(rules, others, covering.severe_values(), seeds, suspects, groups_used)


def _in_order(learned: set[Predicate], cache: SliceCache) -> Predicates:
    """With every predicate of the features whose bins the user chose; by column and then by value."""
    features = cache.features
    if any(feature.use == "fixed" for feature in features):
        fixed = fixed_predicates(features)
        existing = zip(fixed.listed, usable(fixed, features, ranges=True), strict=True)
        learned |= {each for each, exists in existing if exists and features[each.feature].use == "fixed"}

    def order(predicate: Predicate) -> tuple:
        feature, (low, high) = features[predicate.feature], predicate.runs[0]
        value = [feature.value_of(low)] if feature.kind == "category" and 0 < low <= feature.bins else []
        return predicate.feature, high == 0, predicate.runs[-1][1] > feature.other, value, predicate.runs

    return Predicates(sorted(learned, key=order))
