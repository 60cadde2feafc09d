"""Grows seeds into slices: fit each predicate within the others, drop, exchange, add and narrow predicates."""

import math
from collections.abc import Generator, Iterable, Sequence

from sqlslice.features.predicates import Predicate
from sqlslice.learning.likelihood import gain
from sqlslice.learning.space import Rule
from sqlslice.learning.statistics import RegionStatistics, Rows, Split, Wanted
from sqlslice.measures.score import Scorer

# A predicate must gain this much beyond its description length and the choice of its feature.
_LEAST_GAIN = 2.0
_MOST_STEPS = 10

# Says at each step what it needs read, and ends with a rule, which may be empty.
_Steps = Generator[list[Wanted], None, Rule]


def without(rule: Rule, feature: int) -> Rule:
    return tuple(predicate for predicate in rule if predicate.feature != feature)


def having(rule: Rule, predicate: Predicate) -> Rule:
    return tuple(sorted((*without(rule, predicate.feature), predicate)))


class Growth:
    """Grows rules in the rows that lie outside the rules so far."""

    def __init__(self, statistics: RegionStatistics, scorer: Scorer, depth: int) -> None:
        self._statistics, self._spaces, self._scorer, self._depth = (
            statistics,
            statistics.spaces,
            scorer,
            depth,
        )
        self.threshold = math.log(max(len(self._spaces), 1)) + _LEAST_GAIN

    def best_splits(self, rows: Rows, taken: Iterable[int] = ()) -> list[Split]:
        """Each feature's best predicate on its coarse bins if that passes the threshold, best first."""
        axes = (axis for axis in self._statistics.coarse if axis.feature not in taken)
        splits = (self._statistics.split(rows, axis) for axis in axes)
        return sorted((split for split in splits if split.net > self.threshold), key=lambda split: -split.net)

    def grow(self, seeds: Sequence[Rows], extend: bool = True) -> list[Rule]:
        """All seeds take their steps together, so that each step is one request."""
        growing = {place: self._steps(*seed, extend) for place, seed in enumerate(seeds)}
        grown: list[Rule] = [()] * len(seeds)
        while growing:
            wanted: list[Wanted] = []
            for place, steps in list(growing.items()):
                try:
                    wanted += next(steps)
                except StopIteration as end:
                    grown[place] = end.value
                    del growing[place]
            self._statistics.fetch(wanted)
        return grown

    def gain_and_length(self, rows: Rows) -> tuple[float, float]:
        """What a whole rule gains against the other rows of its region, and what it must gain."""
        statistics, region = self._statistics, Rows((), rows.outside)
        dispersion = statistics.scaling.dispersion(statistics.totals(region))[0]
        length = sum(self._spaces[each.feature].length(each) + self.threshold for each in rows.inside)
        return float(gain(statistics.part(rows), statistics.part(region), dispersion)), length

    def score(self, rows: Rows) -> float:
        """By the clipped errors."""
        sums, whole = self._statistics.totals(rows), self._statistics.totals(Rows())
        scale = self._scorer.scale / max(float(whole.magnitude[0]) / self._scorer.mass, 1e-300)
        return float(self._scorer.score(sums.mass, sums.error * scale)[0])

    def _steps(self, rule: Rule, outside: tuple[Rule, ...], extend: bool) -> _Steps:
        """A narrowed predicate is not fitted again, since that would widen it."""
        statistics, seen = self._statistics, set[Rule]()
        narrowed: set[int] = set()
        for _ in range(_MOST_STEPS):
            seen.add(rule)
            rows, features = Rows(rule, outside), [predicate.feature for predicate in rule]
            parents = {own: Rows(without(rule, own), outside) for own in features if own not in narrowed}
            yield [(rows, ()), *((parent, [self._spaces[own].fine]) for own, parent in parents.items())]
            fits = {own: statistics.split(parent, self._spaces[own].fine) for own, parent in parents.items()}
            weakest = min(fits, key=lambda own: fits[own].net, default=None)
            if weakest is not None and fits[weakest].net <= self.threshold:
                if not (rule := without(rule, weakest)):
                    return rule
                continue
            refitted = tuple(fits[each.feature].predicate if each.feature in fits else each for each in rule)
            if refitted not in seen:
                rule = refitted
                continue
            if not extend:
                break
            own_axes = [self._spaces[own].fine for own in features]
            others = statistics.coarse if len(rule) < self._depth else []
            exchanges = {} if narrowed else parents
            yield [
                (rows, [*own_axes, *others]),
                *((parent, statistics.coarse) for parent in exchanges.values()),
            ]
            if (exchanged := self._exchanged(rule, exchanges, fits)) and exchanged not in seen:
                rule = exchanged
                continue
            splits = [
                *(statistics.split(rows, axis) for axis in own_axes),
                *(self.best_splits(rows, features) if others else []),
            ]
            narrower = [
                self._narrower(rule, split)
                for split in sorted(splits, key=lambda split: -split.net)[:2]
                if split.net > self.threshold
            ]
            yield [(Rows(each, outside), ()) for each in narrower]
            least = self.score(rows)
            better = [
                each
                for each in narrower
                if each not in seen and (least <= 0 or self.score(Rows(each, outside)) > least)
            ]
            if not better:
                break
            if len(better[0]) == len(rule):
                narrowed.update(new.feature for new in better[0] if new not in rule)
            rule = better[0]
        yield [(Rows(rule, outside), ())]
        return rule

    def _exchanged(self, rule: Rule, parents: dict[int, Rows], fits: dict[int, Split]) -> Rule | None:
        """The rule with a predicate on another feature in place of one of its own, if that gains more."""
        features = [predicate.feature for predicate in rule]
        gains = [
            (rivals[0].net - fits[own].net, own, rivals[0])
            for own, parent in parents.items()
            if (rivals := self.best_splits(parent, features))
        ]
        more, own, split = max(gains, key=lambda each: each[0], default=(0, 0, None))
        return having(without(rule, own), split.predicate) if split and more > 1e-6 else None

    @staticmethod
    def _narrower(rule: Rule, split: Split) -> Rule:
        predicate = split.predicate
        own = [each for each in rule if each.feature == predicate.feature]
        return having(rule, predicate.intersection(own[0]) if own else predicate)
