import itertools
import math
from functools import cache

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sqlslice
from sqlslice.tailoring import STRATEGIES, Source, acquire, preview, simulate

A, B, C = "kind = 'a'", "kind = 'b'", "kind = 'c'"
every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


def mean_costs(runs):
    return dict(runs.group_by("strategy").agg(pl.mean("total_cost")).iter_rows())


@every_strategy
def test_quotas_are_filled_and_only_wanted_rows_are_kept(make, strategy):
    frames = [make(), make(shares=(0.5, 0, 0), start=2000)]
    bought = acquire(
        {A: 60, B: 30, "x < 3": 50}, [Source(frames[0], "p", 1.5), Source(frames[1], "q", 2)], strategy
    )

    missing = [60, 30, 50]
    for _, kind, x in bought.rows.iter_rows():
        counts = [
            match and left > 0 for match, left in zip([kind == "a", kind == "b", x < 3], missing, strict=True)
        ]
        assert any(counts)
        missing = [left - count for left, count in zip(missing, counts, strict=True)]
    assert missing == [0, 0, 0] and bought.unmet == {}
    assert bought.rows["row"].is_unique().all()
    assert bought.rows.join(pl.concat(frames), on=bought.rows.columns, how="anti").is_empty()
    assert bought.cost == bought.draws["drawn"].dot(pl.Series([1.5, 2]))
    assert bought.draws["kept"].sum() == len(bought.rows)


@every_strategy
def test_no_row_is_drawn_past_the_last_quota(make, strategy):
    assert acquire({"true": 37, "x >= 0": 5}, [Source(make(), cost=2)], strategy).cost == 74


@every_strategy
def test_draws_follow_the_seed_and_neither_row_order_nor_threads(make, strategy):
    def buy(frame, seed, threads):
        with sqlslice.connect(threads=threads) as db:
            return acquire(
                {A: 50}, [Source(frame, "p"), Source(make(start=-2000), "q", 3)], strategy, None, seed, db
            )

    frame = make(300_000)
    first = buy(frame, 1, threads=1).rows
    assert_frame_equal(first, buy(frame.reverse(), 1, threads=4).rows)
    assert not first.equals(buy(frame, 2, threads=1).rows)


def test_draws_are_uniform_over_a_sorted_source(make):
    rows = acquire({"true": 5000}, [Source(make(50_000))]).rows["row"]
    for part in (rows // 5000, rows % 10):
        assert part.value_counts()["count"].is_between(410, 590).all()


@every_strategy
@pytest.mark.parametrize(("cost", "budget", "rows"), [(0.1, 0.3, 3), (0.7, 70, 100), (1, 0, 0), (3, 2.99, 0)])
def test_budget_is_used_and_never_exceeded(make, strategy, cost, budget, rows):
    bought = acquire({"true": 10**9}, [Source(make(), cost=cost)], strategy, budget)
    assert len(bought.rows) == rows and bought.cost <= budget
    assert bought.rows.columns == ["row", "kind", "x"]
    assert "the budget is spent" in bought.notes[0]


@every_strategy
def test_free_rows_need_no_budget_and_are_not_hoarded(make, strategy):
    bought = acquire({A: 20}, [Source(make(), "free", 0), Source(make(start=2000), "dear", 5)], strategy, 0)
    assert (bought.cost, bought.unmet, len(bought.rows)) == (0, {}, 20)
    assert bought.draws["drawn"].sum() < 200


@every_strategy
def test_a_quota_that_cannot_be_met_is_reported(make, strategy):
    bought = acquire({A: 50, "kind = 'none'": 5, B: 10}, [Source(make(100)), Source(make(0))], strategy)
    assert bought.unmet == {A: 30, "kind = 'none'": 5}
    assert all("no more matching rows" in note for note in bought.notes)


@every_strategy
def test_a_quota_without_a_match_does_not_buy_up_the_sources(make, strategy):
    bought = acquire({"kind = 'none'": 5, A: 10}, [Source(make(50_000))], strategy)
    assert bought.unmet == {"kind = 'none'": 5}
    if strategy.startswith("explore"):  # they cannot know that it is hopeless
        assert 10_000 <= bought.cost <= 10_010 and "given up" in bought.notes[0]
    else:
        assert bought.cost < 150


@every_strategy
def test_patience_holds_only_without_a_budget(make, strategy):
    sources, needle = [Source(make(20_000))], {"row = 7": 1}
    assert acquire(needle, sources, strategy, patience=20).unmet == needle
    assert acquire(needle, sources, strategy, 20_000, patience=20).unmet == {}


@pytest.mark.parametrize("strategy", ["explore-exploit", "explore-lp"])
@pytest.mark.parametrize(("alpha", "rounds"), [(0.5, 50), (1, 100)])
def test_exploration_is_even_and_paid_for(make, strategy, alpha, rounds):
    sources = [Source(make(5000, (0.9, 0, 0)), "rich"), Source(make(5000, (0, 0, 0), 5000), "barren")]
    assert acquire({A: 1000}, sources, strategy, alpha=alpha).draws["drawn"][1] == rounds


@every_strategy
def test_a_filterable_source_delivers_matching_rows_only(make, strategy):
    bought = acquire(
        {A: 30, B: 5, "false": 1}, [Source(make(20_000, (0.01, 0.5, 0)), filterable=True)], strategy
    )
    assert (bought.cost, len(bought.rows), bought.unmet) == (35, 35, {"false": 1})


def test_the_plan_filters_only_where_that_is_cheaper(make):
    shares = (0.01, 0.5, 0)
    sources = [
        Source(make(20_000, shares), "lake"),
        Source(make(20_000, shares, 20_000), "house", 5, filterable=True),
    ]
    quotas = {A: 50, B: 200}
    assert preview(quotas, sources).plan["drawn"].to_list() == pytest.approx([400, 46])
    lake, house = acquire(quotas, sources).draws["drawn"]
    assert 330 < lake < 470 and 35 < house <= 55


def test_lp_uses_the_source_that_serves_several_quotas(make):
    shares = [(0.35, 0, 0), (0, 0.35, 0), (0, 0, 0.35), (0.33, 0.33, 0.33)]
    sources = [Source(make(5000, line, 5000 * n)) for n, line in enumerate(shares)]
    quotas = dict.fromkeys([A, B, C], 200)
    costs = mean_costs(simulate(quotas, sources, seed=range(4)))
    assert preview(quotas, sources).cost == pytest.approx(200 / 0.33)
    assert 2 * costs["lp"] < costs["ratiocoll"]
    assert costs["lp"] < costs["explore-lp"] < min(costs["explore-exploit"], costs["random"])


def exact_optimum(shares, costs, wanted):
    """The least expected cost of any policy, for independent draws and slices that share no row."""

    @cache
    def still_to_pay(missing):
        options = []
        for line, cost in zip(shares, costs, strict=True):
            steps = [
                (line[n], (*missing[:n], left - 1, *missing[n + 1 :]))
                for n, left in enumerate(missing)
                if left and line[n]
            ]
            if steps:
                after = sum(share * still_to_pay(state) for share, state in steps)
                options.append((cost + after) / sum(share for share, _ in steps))
        return min(options, default=0)

    return still_to_pay(wanted)


@pytest.mark.parametrize(
    ("shares", "costs", "wanted"),
    [
        ([(0.8, 0.2, 0), (0.3, 0.7, 0)], (1, 1.5), (6, 6, 0)),
        ([(0.6, 0, 0), (0, 0.6, 0), (0.5, 0.5, 0)], (1, 1, 1), (5, 7, 0)),
        ([(0.7, 0.1, 0.1), (0.1, 0.4, 0.5)], (1, 2), (6, 3, 4)),
    ],
)
def test_lp_is_near_the_exact_optimum(make, shares, costs, wanted):
    sources = [Source(make(1000, line, 1000 * n), cost=costs[n]) for n, line in enumerate(shares)]
    quotas = dict(zip([A, B, C], wanted, strict=True))
    paid = simulate(quotas, sources, "lp", seed=range(50)).unique("seed")["total_cost"]
    optimum, noise = exact_optimum(shares, costs, wanted), 3 * paid.std() / math.sqrt(len(paid))
    assert preview(quotas, sources).cost <= optimum
    assert optimum - noise <= paid.mean() <= 1.03 * optimum + noise


def test_simulation_equals_the_purchase_and_records_nothing(make):
    sources, quotas = [Source(make(), "p"), Source(make(start=1000), "q", 1.2)], {A: 40, "x = 1": 30}
    for strategy, budget in itertools.product(STRATEGIES, [None, 99.5]):
        with sqlslice.connect() as db:
            acquire({B: 10}, sources, db=db)
            simulated = simulate(quotas, sources, [strategy], budget, 3, db)
            bought = acquire(quotas, sources, strategy, budget, 3, db)
        assert_frame_equal(simulated.select(bought.draws.columns), bought.draws)
        assert simulated["total_cost", "missing"].row(0) == (bought.cost, sum(bought.unmet.values()))


def test_preview_counts_the_rows_that_are_not_yet_paid_for(make):
    sources = [Source(make(100), "p", 2)]
    with sqlslice.connect() as db:
        before = preview({A: 10, C: 25}, sources, db)
        acquire({A: 15}, [Source(make(100), "p", filterable=True)], db=db)
        after = preview({A: 10}, sources, db)
    assert before.shares.rows() == [(A, "p", 100, 20, 0.2), (C, "p", 100, 20, 0.2)]
    assert (before.cost, before.unmet) == (pytest.approx(200), {C: 5})
    assert (after.shares["rows", "matching"].row(0), after.unmet) == ((85, 5), {A: 5})


@every_strategy
@pytest.mark.parametrize("quotas", [{}, {A: 0}])
def test_wanting_nothing_buys_nothing(make, strategy, quotas):
    bought = acquire(quotas, [Source(make())], strategy, db=":memory:")
    assert (bought.rows.shape, bought.cost, bought.unmet) == ((0, 3), 0, {})
    assert preview(quotas, [Source(make())]).cost == 0


def test_the_preview_counts_a_row_of_two_quotas_or_two_sources_once():
    rows = pl.DataFrame({"n": range(10_000)})
    quotas, sources = {"n < 50": 200, "n >= 40": 100}, [Source(rows, "a", filterable=True)]
    seen = preview(quotas, sources)
    assert seen.cost == pytest.approx(140)
    assert seen.cost <= acquire(quotas, sources).cost <= 150
    twice = [*sources, Source(rows, "b", filterable=True)]
    assert preview(quotas, twice).unmet == seen.unmet == acquire(quotas, twice).unmet == {"n < 50": 150}
    assert preview(quotas, twice).cost <= 140.001


def test_a_preview_and_a_purchase_print_as_a_few_lines(make):
    sources = [Source(make(), "p", 0.5)]
    assert repr(preview({"true": 40}, sources)) == "Expected cost: 20.00\n  p: 40 rows for 20.00"
    assert repr(acquire({"true": 40}, sources, budget=10)).splitlines() == [
        "Paid 10.00 for 20 rows, of which the quotas wanted 20",
        "  p: 20 rows for 10.00",
        "Note: The quota true lacks 20 of 40 rows: the budget is spent.",
    ]
