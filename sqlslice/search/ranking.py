"""Walks the best slices in order of score to make the plain or the distinct list, with exact sums."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sqlslice import progress
from sqlslice.arrays import Array
from sqlslice.backends.binned import EVERYWHERE, Cover, Slice
from sqlslice.measures.score import MIN_SCORE, Scorer, rank_key
from sqlslice.search.cache import SliceCache
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.slices import Slices, as_rows, as_tuples, parents_of, stack
from sqlslice.search.top_k import TopK

_FIRST_BATCH = 512
_SPARE_SLICES = 12
# Making so many slices times rows exact costs no more than any request.
_CHEAP_VALUES = 400_000


class Rank(NamedTuple):
    """Sorts as the ranking does."""

    negative_score: float
    level: int
    features: tuple[int, ...]
    predicates: Slice


def cover_of(slices: list[Slice]) -> Cover:
    return tuple(sorted(slices))


def improve_on_cached_parents(slices: Slices, cache: SliceCache, scorer: Scorer) -> tuple[Array, Array]:
    """Which slices pass the distinct list's test against their parents, and which have exact parents."""
    passes, settled = np.ones((2, len(slices)), bool)
    if scorer.options.distinct:
        parents, owners = parents_of(slices.predicates)
        sums, exact = cache.exact(parents)
        passing = scorer.improve_on_parents(slices.sums[owners], [sums.__getitem__])
        passes[np.delete(owners, passing)], settled[owners[~exact]] = False, False
    return passes, settled


class Ranking:
    """The best slices come with bounds. Sums are made exact and tested only as far down as the list goes."""

    def __init__(self, evaluator: Evaluator, scorer: Scorer, top: TopK, small: Mapping[Slice, int]) -> None:
        self._evaluator, self._cache, self._scorer = evaluator, evaluator.cache, scorer
        slices, self._threshold, self._margin = top.slices(), top.threshold, top.scorer.margin
        support = np.full(len(slices), scorer.support)
        if small:
            others = ~_among(slices.predicates, rows := as_rows(list(small)))
            slices, support = (
                Slices.join([slices[others], self._with_exact_sums(rows)]),
                np.append(support[others], [*small.values()]),
            )
        order = np.argsort(-scorer.best_score(slices.sums))
        self._slices, self._support = slices[order], support[order]
        self._best = rank_key(scorer.best_score(self._slices.sums))
        self._worst = rank_key(scorer.worst_score(self._slices.sums))

    def slices(self) -> list[Slice]:
        options = self._scorer.options
        if not options.distinct:
            return [rank.predicates for rank in self._leaders(options.k, EVERYWHERE, None)]
        kept: list[Slice] = []
        last = None
        while len(kept) < options.k and (leaders := self._leaders(1, cover_of(kept), last)):
            last = leaders[0]
            kept.append(last.predicates)
            progress.report("Choosing distinct slices", len(kept) / options.k)
        return kept

    def _leaders(self, count: int, cover: Cover, after: Rank | None) -> list[Rank]:
        """The best slices that rank after this one and pass every test."""
        ceiling = -after.negative_score if after else np.inf
        waiting = np.flatnonzero(self._worst <= ceiling)
        leaders: list[Rank] = []
        spare = max(_SPARE_SLICES, _CHEAP_VALUES // self._scorer.rows)
        batch_size, group_size = max(_FIRST_BATCH, 2 * count), count + min(count, _SPARE_SLICES) + 2
        while len(waiting) and self._best[waiting[0]] >= self._cutoff(leaders, count):
            batch = waiting[:batch_size]
            known, hopeful = self._screen(batch, cover)
            group = batch[hopeful][:group_size]
            passing, unsettled = self._settle(group, cover)
            rivals = self._top([*leaders, *(rank for rank in passing if not after or rank > after)], count)
            needed = unsettled[self._best[unsettled] >= self._cutoff(rivals, count)]
            if np.isin(needed, batch[~known]).any():
                self._cache_covered(batch, ceiling, cover)
            elif len(needed):
                self._cache_exact(np.union1d(unsettled, batch[hopeful & known][: group_size + spare]), cover)
            elif hopeful.sum() > len(group):
                leaders, waiting, group_size = rivals, waiting[waiting > group[-1]], 4 * group_size
            else:
                leaders, waiting, batch_size = rivals, waiting[len(batch) :], 8 * batch_size
        return leaders

    def _cutoff(self, leaders: list[Rank], count: int) -> float:
        return (
            -leaders[count - 1].negative_score if len(leaders) >= count else float(rank_key(self._threshold))
        )

    def _top(self, ranks: list[Rank], count: int) -> list[Rank]:
        ranks.sort()
        if not self._scorer.options.keep_ties:
            return ranks[:count]
        cutoff = self._cutoff(ranks, count)
        return [rank for rank in ranks if -rank.negative_score >= cutoff]

    def _screen(self, batch: Array, cover: Cover) -> tuple[Array, Array]:
        """Which slices have cached sums within the cover, and which are not yet known to be redundant."""
        if not cover:
            return np.ones(len(batch), bool), np.ones(len(batch), bool)
        slices = self._slices[batch]
        covered, known = self._cache.known(slices.predicates, cover)
        return known, ~known | self._scorer.is_novel(slices.sums, covered)

    def _settle(self, group: Array, cover: Cover) -> tuple[list[Rank], Array]:
        """The ranks of the slices that pass by cached exact sums, and the slices that lack some."""
        if not len(group):
            return [], group
        scorer, predicates = self._scorer, self._slices.predicates[group]
        sums, settled = self._cache.exact(predicates)
        scores, supported = scorer.best_score(sums), sums.size >= self._support[group]
        improves, parents_settled = improve_on_cached_parents(Slices(predicates, sums), self._cache, scorer)
        passes = supported & improves & (scores > MIN_SCORE) & (scores >= self._threshold)
        settled &= parents_settled
        if cover:
            covered, covered_settled = self._cache.exact(predicates, cover)
            settled &= covered_settled | ~passes
            passes &= scorer.is_novel(sums, covered)
        feature, chosen = self._cache.predicates.feature, passes & settled
        ranks = [
            Rank(-score, len(part), tuple(feature[list(part)].tolist()), part)
            for score, part in zip(
                rank_key(scores[chosen]).tolist(), as_tuples(predicates[chosen]), strict=True
            )
        ]
        return ranks, group[~settled]

    def _cache_covered(self, batch: Array, ceiling: float, cover: Cover) -> None:
        # Slices just above the last one kept may drop below it in an update.
        above = np.flatnonzero((self._worst > ceiling) & (self._worst <= ceiling + self._margin / 4))
        predicates = self._slices.predicates[np.append(above, batch)]
        self._evaluator.cache_sums(predicates[~self._cache.known(predicates, cover)[1]], cover)

    def _cache_exact(self, group: Array, cover: Cover) -> None:
        predicates = self._slices.predicates[group]
        whole = (
            stack([predicates, parents_of(predicates)[0]]) if self._scorer.options.distinct else predicates
        )
        covered = predicates[~self._cache.exact(predicates, cover)[1]] if cover else predicates[:0]
        self._evaluator.cache_exact(whole[~self._cache.exact(whole)[1]], covered, cover)

    def _with_exact_sums(self, predicates: Array) -> Slices:
        if len(unknown := predicates[~self._cache.exact(predicates)[1]]):
            self._evaluator.cache_exact(unknown, unknown[:0], EVERYWHERE)
        return Slices(predicates, self._cache.exact(predicates)[0])


def _among(slices: Array, others: Array) -> Array:
    both = stack([slices, others])
    return (both[: len(slices), None] == both[len(slices) :]).all(axis=2).any(axis=1)
