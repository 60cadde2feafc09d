"""The slices that may make the list, and the threshold that they set for the rest."""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.measures.score import MIN_SCORE, Scorer, tie_edge
from sqlslice.measures.sums import Sums
from sqlslice.search.slices import Slices


class TopK:
    """Holds every offered slice that may be among the `capacity` best.

    `seed` is a score that so many slices are known to reach before the search starts.
    """

    def __init__(self, scorer: Scorer, capacity: int, seed: float = 0) -> None:
        self.scorer, self._capacity, self._seed = scorer, capacity, seed
        self._parts = [Slices.none(scorer.summands)]
        self._sure_scores = np.empty(0)
        self._last_place = 0.0
        self._untrimmed = 0
        # The highest mean error among the slices that hold too little of all error to score.
        self.worst_unscored = scorer.summands.no_sums(1)

    @property
    def threshold(self) -> float:
        """No slice below this score is needed."""
        return max(tie_edge(max(self._last_place, self._seed), -1), MIN_SCORE)

    @property
    def loose_threshold(self) -> float:
        return self.threshold - self.scorer.margin / 4

    def thresholds_for_deeper(self) -> tuple[float, float]:
        """What a slice with more predicates than any so far needs: without the seed, and with it."""
        self._trim()
        options = self.scorer.options
        loses_ties = not (options.distinct or options.keep_ties)
        own = max(tie_edge(self._last_place, 1 if loses_ties and self._last_place else -1), MIN_SCORE)
        return own, max(own, self.threshold)

    def candidates(self, sums: Sums) -> Array:
        """Which of these slices to offer. The others still count toward the threshold and the notes."""
        scorer, scores = self.scorer, self.scorer.best_score(sums)
        supported = sums.size >= scorer.support
        if (unscored := np.flatnonzero(supported & (scores <= MIN_SCORE))).size:
            rivals = Sums.join([self.worst_unscored, sums[unscored]])
            self.worst_unscored = rivals[
                [((rivals.error - rivals.slack) / np.maximum(rivals.mass, 1)).argmax()]
            ]
        chosen = (scores >= self.loose_threshold) & (sums.size >= scorer.loose_support)
        if self._seed:
            self._count(sums[supported & ~chosen & (scores > self._last_place)])
        return np.flatnonzero(chosen)

    def offer(self, slices: Slices) -> None:
        if len(slices):
            self._parts.append(slices)
            self._count(slices.sums)

    def replace(self, slices: Slices) -> None:
        """Take closer bounds on the slices so far."""
        self._parts, self._sure_scores = [slices[:0]], np.empty(0)
        self.offer(slices)

    def slices(self) -> Slices:
        self._trim()
        self._parts = [Slices.join(self._parts)]
        return self._parts[0]

    def _count(self, sums: Sums) -> None:
        self._sure_scores = np.append(self._sure_scores, self.scorer.worst_score(sums))
        self._untrimmed += len(sums)
        if self._untrimmed >= self._capacity:
            self._trim()

    def _trim(self) -> None:
        if self._untrimmed and len(self._sure_scores) >= self._capacity:
            self._sure_scores = np.partition(self._sure_scores, -self._capacity)[-self._capacity :]
            self._last_place = max(float(self._sure_scores[0]), self._last_place)
            slices = Slices.join(self._parts)
            self._parts = [slices[self.scorer.best_score(slices.sums) >= self.loose_threshold]]
        self._untrimmed = 0
