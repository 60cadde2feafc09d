"""Grows seeds into slices: fits each predicate within the others, and drops, exchanges, adds or narrows."""

import math
from collections.abc import Generator, Iterable, Sequence

from sqlslice.backends.requests import Axis, Region
from sqlslice.features.predicates import Predicate, Rule
from sqlslice.learning.likelihood import Part, gain
from sqlslice.learning.statistics import RegionStatistics, Split, Wanted
from sqlslice.measures.score import Scorer, score

# A predicate must gain this much beyond its description length and the choice of its feature.
_LEAST_GAIN = 2.0
_MOST_STEPS = 7
# A part that is clearly worse than the rest of a rule replaces it, if it keeps this share of the score.
_KEPT_SCORE = 0.9
# A rule has settled when no refitted predicate changes its size by more than this share.
_SETTLED_SHARE = 0.1
# A feature may stand in for a predicate if the rule's rows crowd so many times into some of its values.
_LEAST_CONCENTRATION = 1.15
_MOST_STAND_INS = 4
# In a table of fewer values, a further request costs more than histograms that may not be needed.
_READ_AHEAD_VALUES = 1_500_000

# Says at each step what it needs read, and ends with a rule, which may be empty.
_Steps = Generator[list[Wanted], None, Rule]


def without(rule: Rule, feature: int) -> Rule:
    return tuple(predicate for predicate in rule if predicate.feature != feature)


def having(rule: Rule, predicate: Predicate) -> Rule:
    return tuple(sorted((*without(rule, predicate.feature), predicate)))


class Growth:
    """Grows rules in the rows that lie outside the rules so far."""

    def __init__(self, statistics: RegionStatistics, scorer: Scorer) -> None:
        self._statistics, self._spaces, self._scorer = statistics, statistics.spaces, scorer
        self._depth = scorer.depth(len(self._spaces))
        self._reads_ahead = scorer.rows * len(self._spaces) < _READ_AHEAD_VALUES
        self.threshold = math.log(max(len(self._spaces), 1)) + _LEAST_GAIN

    def best_splits(self, rows: Region, features: Iterable[int]) -> list[Split]:
        """Each feature's best predicate on its coarse bins if that passes the threshold, best first."""
        splits = (self._statistics.split(rows, self._spaces[feature].coarse) for feature in features)
        return sorted((split for split in splits if split.net > self.threshold), key=lambda split: -split.net)

    def grow(self, seeds: Sequence[Region], extend: bool = True) -> list[Rule]:
        """All seeds take their steps together, so that each step is one request."""
        growing = {place: self._steps(*seed, extend) for place, seed in enumerate(seeds)}
        grown: list[Rule] = [()] * len(seeds)
        while growing:
            wanted: list[Wanted] = []
            for place, steps in list(growing.items()):
                try:
                    wanted += next(steps)
                except StopIteration as end:
                    grown[place] = tuple(self._spaces[each.feature].shortest(each) for each in end.value)
                    del growing[place]
            self._statistics.fetch(wanted)
        self._statistics.fetch(
            (Region(rule, seed.outside), ()) for rule, seed in zip(grown, seeds, strict=True) if rule
        )
        return grown

    def gain_and_length(self, rows: Region) -> tuple[float, float]:
        """What a whole rule gains against the other rows of its region, and what it must gain."""
        statistics, region = self._statistics, Region((), rows.outside)
        dispersion = statistics.scaling.dispersion(statistics.totals(region))[0]
        length = sum(self._spaces[each.feature].length(each) + self.threshold for each in rows.inside)
        return float(gain(statistics.part(rows), statistics.part(region), dispersion)), length

    def score(self, part: Part) -> float:
        """By the clipped errors."""
        whole = self._statistics.part(Region())
        lift = 1 + (part.rate - whole.rate) / self._statistics.scale
        return float(score(self._scorer.options.alpha, lift, max(part.mass, 1e-9) / whole.mass))

    def _steps(self, rule: Rule, outside: tuple[Rule, ...], extend: bool) -> _Steps:
        statistics, spaces, seen = self._statistics, self._spaces, set[Rule]()
        # A predicate that was narrowed is fitted within its wider self, or it would just widen again.
        wider: dict[int, Predicate] = {}
        compared, least = set[frozenset[int]](), 0.0
        for _ in range(_MOST_STEPS):
            seen.add(rule)
            rows, features = Region(rule, outside), [predicate.feature for predicate in rule]
            parents = {
                own: Region(having(rule, wider[own]) if own in wider else without(rule, own), outside)
                for own in features
            }
            yield [
                (rows, statistics.coarse if extend and self._reads_ahead else ()),
                *((parents[own], [spaces[own].fine]) for own in features),
            ]
            fits = {own: statistics.split(parents[own], spaces[own].fine) for own in features}
            if fits[weakest := min(fits, key=lambda own: fits[own].net)].net <= self.threshold:
                wider.pop(weakest, None)
                if not (rule := parents[weakest].inside):
                    break
                continue
            rule = tuple(_within(fits[own].predicate, wider.get(own)) for own in features)
            part = statistics.part(rows)
            if rule not in seen and any(
                abs(fit.inside.size / max(part.size, 1) - 1) > _SETTLED_SHARE for fit in fits.values()
            ):
                continue
            if not extend:
                break
            if not self._reads_ahead:
                yield [(rows, statistics.coarse)]
            others = [feature for feature in spaces if feature not in features]
            if not wider and frozenset(features) not in compared:
                compared.add(frozenset(features))
                stand_ins = self._stand_ins(rows, others)
                yield [(parent, stand_ins) for parent in parents.values()]
                gains = [
                    (statistics.split(parents[own], axis), own) for own in features for axis in stand_ins
                ]
                split, own = max(
                    gains, key=lambda each: each[0].net - fits[each[1]].net, default=(None, features[0])
                )
                if split and split.net > fits[own].net + 1e-3:
                    rule = having(without(rule, own), split.predicate)
                    continue
            least = max(least, _KEPT_SCORE * self.score(part))
            splits = self.best_splits(rows, features + others * (len(rule) < self._depth))[:2]
            if not (
                better := [
                    split.predicate for split in splits if least <= 0 or self.score(split.inside) > least
                ]
            ):
                break
            wider |= {each.feature: each for each in rule if each.feature == better[0].feature}
            # The split is of the rows before the last fit, and so may lie wholly outside that.
            if not (added := _within(better[0], wider.get(better[0].feature))).runs:
                break
            if (rule := having(rule, added)) in seen:
                break
        return rule

    def _stand_ins(self, rows: Region, features: list[int]) -> list[Axis]:
        """The features on which another predicate might select much the same rows as one of the rule's."""
        crowded = {
            own: self._statistics.split(rows, self._spaces[own].coarse).concentration for own in features
        }
        best = sorted(crowded, key=lambda own: -crowded[own])[:_MOST_STAND_INS]
        return [self._spaces[own].fine for own in best if crowded[own] >= _LEAST_CONCENTRATION]


def _within(predicate: Predicate, wider: Predicate | None) -> Predicate:
    return predicate.intersection(wider) if wider else predicate
