"""Estimates how each slice's loss falls with more training rows, after Slice Tuner (Tae and Whang, 2021).

Models are fitted to fewer and to more rows than the current one, and scored on the validation rows. A power
law, loss = b * (rows + 1) ** -exponent, goes through the results. Slices overlap, so the curves are those of
disjoint regions: a row lies in the smallest scarce condition that it meets, or else in the smallest of all.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from sqlslice import progress
from sqlslice.errors import DataError, OptionError

# These constants were set on the tables of benchmarks/loop.py, and on a group of pure noise.
MIN_EXPONENT = 0.03  # a flatter curve falls by less than 2% for twice the rows
STEEP_EXPONENT = 0.15  # 10% for twice the rows; XGBoost on pure noise shows up to 0.1
NEAR_CONSTANT = 1.02  # a loss further above the best constant prediction's shows no sign of a signal
UNTRIED_EXPONENT = 0.05  # assumed for a scarce region until it has `FEW_ROWS`
REDUCIBLE_EXPONENT = 0.5  # the part of a loss that data can fix falls at least this fast
SCARCITY = 3  # a scarce group's share of the validation rows is this many times that of the training rows
FIT_ERROR = 0.01  # of an exponent, from the chance in training that the validation rows do not show
FIXABLE_SHARE = 0.15  # a region is worth rows if data fixes this share of its loss,
PART_OF_BEST = 1 / 3  # or this part of the share that it fixes in the best region
TABLE_SHARE = 0.04  # if data helps no slice, the share of the table's loss that it must fix elsewhere
FEW_ROWS = 30  # a model may not react to fewer rows at all, so their curve says little
CHEAP_ROWS = 1000  # adding these to a fit takes little time, however small the training data is


class ScoredRows(NamedTuple):
    """The training and validation rows. Each array has an entry for each of them."""

    flags: np.ndarray  # rows × conditions, of which the last is met by every row
    is_validation: np.ndarray
    first_loss: np.ndarray  # in round 0; NaN for a bought row
    loss: np.ndarray


class Point(NamedTuple):
    """A point of every learning curve."""

    trained: np.ndarray  # for each training and validation row, the share of the fits that learnt from it
    losses: np.ndarray  # for each validation row


def measure_points(
    rows: pl.DataFrame, score: Callable[[pl.DataFrame, pl.DataFrame], np.ndarray], seed: int
) -> list[Point]:
    """Four fits: to each half of the training rows, and to all with each half of the validation rows.

    `score` fits a model to its first rows, and returns the losses of its second. The added validation rows
    show what data does for a slice that training lacks. They are scored by the fit that did not see them.
    """
    generator = np.random.default_rng(seed)
    is_train = (rows["sqlslice_part"] == "train").to_numpy()
    train, validation = np.flatnonzero(is_train), np.flatnonzero(~is_train)
    halves, folds = (np.array_split(generator.permutation(part), 2) for part in (train, validation))
    progress.report("Estimating learning curves")
    trained, losses = is_train * 1.0, np.zeros(len(rows))
    for added, scored in (folds, folds[::-1]):
        added = added[: max(len(train) // 2, CHEAP_ROWS)]
        trained[added] = 0.5
        if len(scored):
            losses[scored] = score(rows[np.concatenate([train, added])], rows[scored])
    points = [Point(trained, losses[validation])]
    with suppress(DataError, OptionError):  # half of the rows may lack a class, or be too few for the model
        if len(train) > 1:
            scores = [score(rows[np.sort(half)], rows[validation]) for half in halves]
            points.append(Point(is_train / 2, np.mean(scores, axis=0)))
    return points


class Curves:
    """The learning curves of the regions. Arrays have an entry for each condition's region."""

    def __init__(
        self, rows: ScoredRows, points: list[Point], constant: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        """`constant` maps the validation rows' regions to their losses under one prediction per region."""
        self.flags, self.losses = rows.flags[rows.is_validation], rows.loss[rows.is_validation]
        self.train_rows = rows.flags[~rows.is_validation].sum(axis=0)  # of each whole condition
        at_first = rows.flags[~rows.is_validation & ~np.isnan(rows.first_loss)]
        is_scarce = at_first.mean(axis=0) * SCARCITY < self.flags.mean(axis=0)
        self._precedence = np.lexsort([self.flags.sum(axis=0), ~is_scarce])
        regions = self.regions(rows.flags)
        self._region = regions[rows.is_validation]
        self._sizes = self._sum(np.ones(len(self.losses)))
        self._losses = self._sum(self.losses)
        self._rows, *fitted = (
            np.bincount(regions, trained, len(self._sizes)) + 1
            for trained in (~rows.is_validation, *(point.trained for point in points))
        )
        exponent, error = self._fit(np.log(fitted), [point.losses for point in points])
        is_short = self._rows < self._sizes / self._sizes.sum() * self._rows.sum() / 2
        untried = is_short & (self._rows < FEW_ROWS)
        self.exponent = np.maximum(exponent, untried * UNTRIED_EXPONENT)
        least = np.min([self._sum(point.losses) for point in points], axis=0)
        has_signal = least < NEAR_CONSTANT * self._sum(constant(self._region))
        # Without a signal, a gentle fall only shows that the model overfits the noise less.
        # Where training has under half of its due, any fall counts.
        falls = exponent - error > np.where(has_signal, MIN_EXPONENT, STEEP_EXPONENT) * ~is_short
        first = self._sum(rows.first_loss[rows.is_validation])
        self.helps = (self._worth_rows(falls, first, np.max(fitted, axis=0)) | untried) & (self._losses > 0)

    def regions(self, flags: np.ndarray) -> np.ndarray:
        """The region of each row of `flags`."""
        return self._precedence[flags[:, self._precedence].argmax(axis=1)]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """For each whole condition, the mean of a value over its validation rows; NaN if it has none."""
        with np.errstate(invalid="ignore"):
            return values @ self.flags / self.flags.sum(axis=0)

    def gains(self, added: np.ndarray) -> np.ndarray:
        """For each whole condition, the expected fall in its mean loss if the regions get `added` rows."""
        return self.mean(self.losses * self._fall(added)[self._region])

    def benefit(self, added: np.ndarray) -> np.ndarray:
        """The expected fall in each region's summed loss. Regions are the last axis."""
        return self._fall(added) * self._losses

    def helped(self) -> np.ndarray:
        """For each whole condition, whether most of its loss lies where data helps; for all rows, any."""
        helped = self.mean(self.losses * self.helps[self._region]) > self.mean(self.losses) / 2
        return np.append(helped[:-1], self.helps.any())

    def _fall(self, added: np.ndarray) -> np.ndarray:
        """The share of each region's loss that goes. A gentle curve levels off, since most of it is noise."""
        exponent = np.maximum(self.exponent, REDUCIBLE_EXPONENT)
        return self.exponent / exponent * (1 - (1 + added / self._rows) ** -exponent)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._region, values, len(self._precedence))

    def _worth_rows(self, falls: np.ndarray, first: np.ndarray, most_fitted: np.ndarray) -> np.ndarray:
        """The regions among `falls` in which data fixes enough of the summed loss `first` of round 0.

        That counts what it has fixed already, so money does not turn to noise once a scarce group is served.
        """
        now = self._losses
        first = np.maximum(first, now).clip(1e-300)
        fixed = first - now * (1 - self._fall(np.maximum(self._rows, most_fitted - self._rows)))
        fixable = fixed / first * (now > 0)
        bar = min(FIXABLE_SHARE, PART_OF_BEST * fixable.max())
        worth = falls & (fixable >= bar)
        # Beside a highly fixable slice, or alone, the rows outside all slices must matter to the whole table.
        if not worth[:-1].any() or bar == FIXABLE_SHARE:
            worth[-1] &= fixed[-1] / first.sum() >= max(bar, TABLE_SHARE)
        return worth

    def _fit(self, log_rows: np.ndarray, losses: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each exponent by least squares on the logarithms, and its standard error by the delta method."""
        with np.errstate(divide="ignore", invalid="ignore"):
            centred = log_rows - log_rows.mean(axis=0)
            weights = -centred / (centred**2).sum(axis=0)  # points × regions
            sums = np.array([self._sum(each) for each in losses]) + self._losses * 1e-6
            exponent = (weights * np.log(sums)).sum(axis=0)
            influence = ((weights / sums)[:, self._region] * losses).sum(axis=0)
            variance = self._sum(influence**2) + FIT_ERROR**2 + 1 / self._sizes**2
        known = np.isfinite(exponent + variance)
        shrunk, error = np.zeros((2, len(known)))
        if known.any():
            shrunk[known], error[known] = _shrunk(exponent[known], variance[known])
        return shrunk, error


def _shrunk(estimates: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimates drawn toward their mean as far as chance explains their spread, and their standard errors.

    This random-effects model (DerSimonian and Laird) keeps a small region's luck from steering the money.
    """
    weights = 1 / variances
    excess = weights @ (estimates - np.average(estimates, weights=weights)) ** 2 - (len(weights) - 1)
    between = excess / (weights.sum() - weights @ weights / weights.sum()) if excess > 1e-9 else 0
    weights = 1 / (variances + between)
    trust = between * weights
    mean = np.average(estimates, weights=weights)
    return mean + trust * (estimates - mean), np.sqrt(trust * variances + (1 - trust) ** 2 / weights.sum())
