"""The slices that may make the list, and the threshold that they set for the rest."""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.scale import ERROR, SIZE, SLACK, no_sums
from sqlslice.search.score import MIN_SCORE, Judge, tie_edge
from sqlslice.search.slices import Slices


class Pool:
    """Holds every offered slice that may be among the `capacity` best.

    `seed` is a score that so many slices are known to reach before the search starts.
    """

    def __init__(self, judge: Judge, capacity: int, seed: float = 0) -> None:
        self.judge, self._capacity, self._seed = judge, capacity, seed
        self._parts: list[Slices] = []
        self._sure_scores = np.empty(0)
        self._last_place = 0.0
        self._untrimmed = 0
        self.worst_unscored = no_sums(1)[:, 0]  # the highest mean error among slices too small to score

    @property
    def threshold(self) -> float:
        """No slice below this score is needed."""
        return max(tie_edge(max(self._last_place, self._seed), -1), MIN_SCORE)

    @property
    def admission(self) -> float:
        return self.threshold - self.judge.margin / 4

    def thresholds_for_deeper(self) -> tuple[float, float]:
        """What a slice with more predicates than any so far needs: without the seed, and with it."""
        self._trim()
        options = self.judge.options
        loses_ties = not (options.distinct or options.keep_ties)
        own = max(tie_edge(self._last_place, 1 if loses_ties and self._last_place else -1), MIN_SCORE)
        return own, max(own, self.threshold)

    def contenders(self, sums: Array) -> Array:
        """Which of these slices to offer. The others still count toward the threshold and the notes."""
        judge, scores = self.judge, self.judge.best_score(sums)
        supported = sums[SIZE] >= judge.support
        if (unscored := np.flatnonzero(supported & (scores <= MIN_SCORE))).size:
            rivals = np.hstack([self.worst_unscored[:, None], sums[:, unscored]])
            self.worst_unscored = rivals[
                :, ((rivals[ERROR] - rivals[SLACK]) / np.maximum(rivals[SIZE], 1)).argmax()
            ]
        chosen = (scores >= self.admission) & (sums[SIZE] >= judge.loose_support)
        if self._seed:
            self._count(sums[:, supported & ~chosen & (scores > self._last_place)])
        return np.flatnonzero(chosen)

    def offer(self, slices: Slices) -> None:
        if len(slices):
            self._parts.append(slices)
            self._count(slices.sums)

    def replace(self, slices: Slices) -> None:
        """Take closer bounds on the slices so far."""
        self._parts, self._sure_scores = [], np.empty(0)
        self.offer(slices)

    def slices(self) -> Slices:
        self._trim()
        self._parts = [Slices.join(self._parts)]
        return self._parts[0]

    def _count(self, sums: Array) -> None:
        self._sure_scores = np.append(self._sure_scores, self.judge.worst_score(sums))
        self._untrimmed += sums.shape[1]
        if self._untrimmed >= self._capacity:
            self._trim()

    def _trim(self) -> None:
        if self._untrimmed and len(self._sure_scores) >= self._capacity:
            self._sure_scores = np.partition(self._sure_scores, -self._capacity)[-self._capacity :]
            self._last_place = max(float(self._sure_scores[0]), self._last_place)
            slices = Slices.join(self._parts)
            self._parts = [slices[self.judge.best_score(slices.sums) >= self.admission]]
        self._untrimmed = 0
