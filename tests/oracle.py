"""Tries every slice, with exact fractions and none of sqlslice's code."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import duckdb
import numpy as np
import polars as pl
import pytest


@dataclass
class Found:
    mask: np.ndarray
    parents: list
    score: float
    order: tuple


def predicates_of(column, borders, ranges):
    """Masks, lower values first. A number column without borders has a bin per value."""
    column = column.fill_nan(None) if column.dtype.is_float() else column
    present = column.is_not_null().to_numpy()
    if borders is None:
        bins = [(column == value).fill_null(False).to_numpy() for value in sorted(set(column.drop_nulls()))]
    else:
        codes = sum((column >= border).fill_null(False).to_numpy().astype(int) for border in borders)
        bins = [present & (codes == code) for code in range(len(borders) + 1)]
    if ranges and (column.dtype.is_numeric() or column.dtype.is_temporal()):
        runs = itertools.combinations(range(len(bins) + 1), 2)
        bins = [np.any(bins[start:end], axis=0) for start, end in runs if end - start < len(bins)]
    return bins + ([] if present.all() else [present, ~present] if ranges else [~present])


def as_integers(values):
    """Exactly, in a unit of their own."""
    fractions = [Fraction(value) for value in values]
    denominator = max((each.denominator for each in fractions), default=1)
    return np.array([int(each * denominator) for each in fractions], object)


class ExactSum:
    """Of large integers under a mask. In pieces of 30 bits, floats add them exactly and fast."""

    def __init__(self, integers):
        self.shifts = range(0, max((abs(each).bit_length() for each in integers), default=0) + 1, 30)
        pieces = [np.sign(integers) * (abs(integers) >> shift & 2**30 - 1) for shift in self.shifts]
        self.pieces = np.array(pieces, float)

    def __call__(self, mask):
        return sum(int(total) << shift for total, shift in zip(self.pieces @ mask, self.shifts, strict=True))


class Oracle:
    """Over the bins of these borders, or over `predicates`: a frame of `feature` and `where`.

    The frame has each row's `error`, which may be negative, and optionally its `mass`.
    """

    def __init__(self, frame, borders=None, ignore=("id", "error", "mass"), predicates=None):
        self.frame, self.borders, self.predicates = frame, borders or {}, predicates
        self.columns = [name for name in frame.columns if name not in ignore]
        self.errors = as_integers(frame["error"])
        self.masses = as_integers(frame["mass"] if "mass" in frame.columns else [1] * len(frame))
        self.mass = self.masses.sum()
        self.error_of, self.mass_of = ExactSum(self.errors), ExactSum(self.masses)
        self.second_moments = [
            ExactSum(each) for each in (self.errors**2, self.errors * self.masses, self.masses**2)
        ]
        self.reference = Fraction(max(self.errors.sum(), 0), self.mass or 1)
        self.scale = Fraction(abs(self.errors).sum(), self.mass or 1)

    def mean(self, mask):
        return Fraction(self.error_of(mask), self.mass_of(mask))

    def lift(self, mask):
        return 1 + (self.mean(mask) - self.reference) / self.scale

    def masks(self, ranges):
        if self.predicates is None:
            return [predicates_of(self.frame[name], self.borders.get(name), ranges) for name in self.columns]
        by_feature = self.predicates.partition_by("feature", maintain_order=True)
        return [[selected(self.frame, where) for where in own["where"]] for own in by_feature]

    def ranking(self, alpha, support, max_level, ranges):
        everything = np.ones(len(self.frame), bool)
        if not self.errors.any():
            return []
        alpha, found = Fraction(str(alpha)), []
        masks = self.masks(ranges)

        def extend(mask, chosen):
            for column in range(chosen[-1][0] + 1 if chosen else 0, len(masks)):
                for value, predicate in enumerate(masks[column]):
                    child = mask & predicate
                    if child.sum() < support or not (mass := self.mass_of(child)):
                        continue
                    parts = [*chosen, (column, value)]
                    score = float(
                        alpha * (self.lift(child) - 1) - (1 - alpha) * (Fraction(self.mass, mass) - 1)
                    )
                    if score > 1e-12:
                        own = [masks[c][v] for c, v in parts]
                        order = (-round(score, 11), len(parts), *zip(*parts, strict=True))
                        found.append(Found(child, own, score, order))
                    if len(parts) < (max_level or math.inf):
                        extend(child, parts)

        extend(everything, [])
        for each in found:
            own = each.parents
            each.parents = [np.all([everything, *own[:i], *own[i + 1 :]], axis=0) for i in range(len(own))]
        return sorted(found, key=lambda each: each.order)

    def earns_place(self, mask, parent, min_gain, min_z):
        mean, parent_mean = self.mean(mask), self.mean(parent)
        squares, products, mass_squares = (total(parent) for total in self.second_moments)
        deviations = squares - 2 * parent_mean * products + parent_mean**2 * mass_squares
        spread = deviations / self.mass_of(parent) ** 2 * (Fraction(int(parent.sum()), int(mask.sum())) - 1)
        clear = (mean - parent_mean) ** 2 >= Fraction(str(min_z)) ** 2 * spread
        return (
            self.lift(mask) >= self.lift(parent) + Fraction(str(min_gain)) * max(self.lift(parent), 0)
            and clear
        )

    def excess(self, mask):
        return self.error_of(mask) - self.mass_of(mask) * self.reference

    def slices(
        self, k=10, alpha=0.98, min_support=None, max_level=3, ranges=True, distinct=True, small=(), **rules
    ):
        """The `small` masks may be listed without the support."""
        rows = len(self.frame)
        support = min_support or max(math.ceil(rows / 100), 8)
        support = max(math.ceil(Fraction(str(support)) * rows), 1) if support < 1 else support
        ranking = self.ranking(alpha, min([support, *(mask.sum() for mask in small)]), max_level, ranges)
        ranking = [
            each
            for each in ranking
            if each.mask.sum() >= support or any(np.array_equal(each.mask, mask) for mask in small)
        ]
        return self.distinct(ranking, k, **rules) if distinct else ranking[:k]

    def distinct(self, ranking, k, min_gain=0.05, min_z=4, min_novelty=0.5):
        kept, covered = [], np.zeros(len(self.frame), bool)
        for each in ranking:
            if (
                len(kept) < k
                and all(self.earns_place(each.mask, parent, min_gain, min_z) for parent in each.parents)
                and self.excess(each.mask & ~covered) >= Fraction(str(min_novelty)) * self.excess(each.mask)
            ):
                kept.append(each)
                covered = covered | each.mask
        return kept


_connection = duckdb.connect()


def selected(frame, where):
    """DuckDB runs a long IN list as a join, which may give the frame's chunks in any order."""
    frame = frame.with_row_index("oracle_row")
    query = f"SELECT coalesce({where}, false) FROM frame ORDER BY oracle_row"
    return _connection.sql(query).pl().to_series().to_numpy()


def assert_matches(result, frame, borders=None, learn=None, **options):
    """Every figure of the result, and the rows that each `where` selects, against brute force."""
    learns = options.get("ranges", True) if learn is None else learn
    if learns and options.get("min_support") is None:
        confirmed = result.slices.filter("significant", pl.col("size") >= 20)
        options["small"] = [selected(frame, where) for where in confirmed["where"]]
    oracle = Oracle(frame, borders, predicates=result.predicates if learns else None)
    expected, errors = oracle.slices(**options), frame["error"].to_numpy()
    assert result.rows == len(frame)
    assert result.slices["score"].to_list() == pytest.approx(
        [each.score for each in expected], rel=1e-9, abs=1e-10
    )
    for row, each in zip(result.slices.iter_rows(named=True), expected, strict=True):
        assert np.array_equal(selected(frame, row["where"]), each.mask), row["description"]
        assert (row["size"], row["level"]) == (each.mask.sum(), len(each.parents))
        assert row["error_sum"] == pytest.approx(math.fsum(errors[each.mask]), rel=1e-10)
        assert row["error_max"] == errors[each.mask].max()
        without = result.contributions.filter(pl.col("rank") == row["rank"])
        lifts = [float(oracle.lift(parent)) for parent in each.parents]
        assert without["lift_without"].to_list() == pytest.approx(lifts, rel=1e-9)
    if expected:
        covered = np.any([each.mask for each in expected], axis=0)
        assert result.error_share == pytest.approx(abs(errors[covered]).sum() / abs(errors).sum(), rel=1e-9)
