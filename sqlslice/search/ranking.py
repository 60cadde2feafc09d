"""Walks the pool in order of score to make the plain or the distinct list, with exact sums."""

from typing import NamedTuple

import numpy as np

from sqlslice import progress
from sqlslice.arrays import Array
from sqlslice.backends.binned import EVERYWHERE, Cover, Slice
from sqlslice.backends.scale import SIZE
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.pool import Pool
from sqlslice.search.score import MIN_SCORE, Judge, rank_key
from sqlslice.search.slices import as_tuples, parents_of, stack

_FIRST_BATCH = 512
_SPARE_SLICES = 12
# Making so many slices times rows exact costs no more than asking at all.
_CHEAP_VALUES = 400_000


class Rank(NamedTuple):
    """Sorts as the ranking does."""

    negative_score: float
    level: int
    features: tuple[int, ...]
    predicates: Slice


def cover_of(slices: list[Slice]) -> Cover:
    return tuple(sorted(slices))


class Ranking:
    """The pool holds bounds. Sums are made exact and tested only as far down as the list goes."""

    def __init__(self, evaluator: Evaluator, judge: Judge, pool: Pool) -> None:
        self._evaluator, self._lattice, self._judge = evaluator, evaluator.lattice, judge
        slices, self._threshold, self._margin = pool.slices(), pool.threshold, pool.judge.margin
        self._slices = slices[np.argsort(-judge.best_score(slices.sums))]
        self._best = rank_key(judge.best_score(self._slices.sums))
        self._worst = rank_key(judge.worst_score(self._slices.sums))

    def slices(self) -> list[Slice]:
        options = self._judge.options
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
        spare = max(_SPARE_SLICES, _CHEAP_VALUES // self._judge.rows)
        batch_size, group_size = max(_FIRST_BATCH, 2 * count), count + min(count, _SPARE_SLICES) + 2
        while len(waiting) and self._best[waiting[0]] >= self._bar(leaders, count):
            batch = waiting[:batch_size]
            known, hopeful = self._screen(batch, cover)
            group = batch[hopeful][:group_size]
            passing, unsettled = self._settle(group, cover)
            rivals = self._top([*leaders, *(rank for rank in passing if not after or rank > after)], count)
            needed = unsettled[self._best[unsettled] >= self._bar(rivals, count)]
            if np.isin(needed, batch[~known]).any():
                self._store_covered(batch, ceiling, cover)
            elif len(needed):
                self._store_exact(np.union1d(unsettled, batch[hopeful & known][: group_size + spare]), cover)
            elif hopeful.sum() > len(group):
                leaders, waiting, group_size = rivals, waiting[waiting > group[-1]], 4 * group_size
            else:
                leaders, waiting, batch_size = rivals, waiting[len(batch) :], 8 * batch_size
        return leaders

    def _bar(self, leaders: list[Rank], count: int) -> float:
        return (
            -leaders[count - 1].negative_score if len(leaders) >= count else float(rank_key(self._threshold))
        )

    def _top(self, ranks: list[Rank], count: int) -> list[Rank]:
        ranks.sort()
        if not self._judge.options.keep_ties:
            return ranks[:count]
        bar = self._bar(ranks, count)
        return [rank for rank in ranks if -rank.negative_score >= bar]

    def _screen(self, batch: Array, cover: Cover) -> tuple[Array, Array]:
        """Which slices have stored sums within the cover, and which are not yet known to be echoes."""
        if not cover:
            return np.ones(len(batch), bool), np.ones(len(batch), bool)
        slices = self._slices[batch]
        covered, known = self._lattice.known(slices.predicates, cover)
        return known, ~known | self._judge.is_news(slices.sums, covered)

    def _settle(self, group: Array, cover: Cover) -> tuple[list[Rank], Array]:
        """The ranks of the slices that pass by stored exact sums, and the slices that lack some."""
        if not len(group):
            return [], group
        judge, predicates = self._judge, self._slices.predicates[group]
        sums, settled = self._lattice.exact(predicates)
        scores = judge.best_score(sums)
        passes = (sums[SIZE] >= judge.support) & (scores > MIN_SCORE) & (scores >= self._threshold)
        if judge.options.distinct:
            parents, owners = parents_of(predicates)
            parent_sums, parent_settled = self._lattice.exact(parents)
            settled[owners[~parent_settled]] = False
            passes[owners[~judge.earns_place(sums[:, owners], parent_sums)]] = False
        if cover:
            covered, covered_settled = self._lattice.exact(predicates, cover)
            settled &= covered_settled | ~passes
            passes &= judge.is_news(sums, covered)
        feature, chosen = self._lattice.predicates.feature, passes & settled
        ranks = [
            Rank(-score, len(part), tuple(feature[list(part)].tolist()), part)
            for score, part in zip(
                rank_key(scores[chosen]).tolist(), as_tuples(predicates[chosen]), strict=True
            )
        ]
        return ranks, group[~settled]

    def _store_covered(self, batch: Array, ceiling: float, cover: Cover) -> None:
        # Slices just above the last one kept may drop below it in an update.
        above = np.flatnonzero((self._worst > ceiling) & (self._worst <= ceiling + self._margin / 4))
        predicates = self._slices.predicates[np.append(above, batch)]
        self._evaluator.store(predicates[~self._lattice.known(predicates, cover)[1]], cover)

    def _store_exact(self, group: Array, cover: Cover) -> None:
        predicates = self._slices.predicates[group]
        whole = stack([predicates, parents_of(predicates)[0]]) if self._judge.options.distinct else predicates
        covered = predicates[~self._lattice.exact(predicates, cover)[1]] if cover else predicates[:0]
        self._evaluator.store_exact(whole[~self._lattice.exact(whole)[1]], covered, cover)
