"""Buys rows for quotas, previews and simulates a purchase, and reads past purchases."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from sqlslice.database import Database, connect
from sqlslice.display.purchases import purchase_as_text
from sqlslice.errors import DatabaseError, OptionError, counted
from sqlslice.execution.connection import MEMORY, Location
from sqlslice.tailoring.buyer import Buyer
from sqlslice.tailoring.columns import Columns
from sqlslice.tailoring.ledger import DRAWS, Ledger, Purchase, PurchaseTables
from sqlslice.tailoring.open_source import OpenSource, PastPurchases, SourceOpener
from sqlslice.tailoring.request import EXPLORATION, PATIENCE, PurchaseRequest
from sqlslice.tailoring.source import Source
from sqlslice.tailoring.strategies import STRATEGIES, Supply, plan

Quotas = Mapping[str, int]
Db = Database | Location | None

# DuckDB locks other processes out of a file; this makes a process's own threads take turns.
_recording = threading.RLock()


@dataclass(frozen=True)
class Preview:
    """What to expect of a purchase.

    `shares` has a line for each quota and source. `plan` has the expected draws and cost for each source,
    `cost` their total, and `unmet` the rows that all sources together lack.
    """

    shares: pl.DataFrame
    plan: pl.DataFrame
    cost: float
    unmet: dict[str, int]

    def __repr__(self) -> str:
        short = [f"The sources lack {counted(rows, 'row')} of {quota}." for quota, rows in self.unmet.items()]
        return purchase_as_text(f"Expected cost: {self.cost:,.2f}", self.plan, short)


def acquire(
    quotas: Quotas,
    sources: Sequence[Source],
    strategy: str = "lp",
    budget: float | None = None,
    seed: int = 0,
    db: Db = None,
    *,
    key: str | None = None,
    columns: Columns = None,
    alpha: float = EXPLORATION,
    patience: int = PATIENCE,
    reshuffle: bool = True,
) -> Purchase:
    """Draw rows from the sources until each quota, a SQL condition, has the rows that it wants.

    `db` records the purchase, whole or not at all, and later calls skip its rows. A `key` that it has seen
    returns that purchase and buys nothing. `columns` are the names, or names and SQL types, to deliver.
    `alpha` scales exploration. Without a budget, a quota is given up after `patience` draws with no match.
    With `reshuffle=False`, unfiltered draws go on in the order of the first purchase.
    """
    request = PurchaseRequest(quotas, strategy, budget, seed, alpha, patience, reshuffle)
    if key is not None and (not isinstance(key, str) or db is None):
        raise OptionError(f"key is {key!r}; expected some text, together with a db that remembers it.")
    with nullcontext() if db is None else _recording, _opened(db) as database, ExitStack() as cleanup:
        ledger = Ledger(database.session)
        if key is not None and ledger.has(key):
            return _repeated(ledger, key, quotas)
        if database.read_only:
            raise DatabaseError(
                "The database is open read-only, so it cannot record a purchase. Nothing was paid."
            )
        history = ledger.history()
        open_sources = SourceOpener(database.session, history, cleanup).open_all(
            sources, request.conditions, columns
        )
        buyer = Buyer(request, open_sources, history.draws, cleanup)
        buyer.buy()
        result = PurchaseTables(database.session, buyer)
        drawn = cleanup.enter_context(result.drawn())
        purchase = result.purchase(drawn)
        if db is not None:
            with database.writing():
                ledger.record(result, drawn, key)
        return purchase


def preview(quotas: Quotas, sources: Sequence[Source], db: Db = None, *, columns: Columns = None) -> Preview:
    """Each quota's share of the unpaid rows in each source, and the least expected cost. Nothing is spent."""
    request = PurchaseRequest(quotas)
    with _opened(db) as database, ExitStack() as cleanup:
        history = Ledger(database.session).history()
        open_sources = SourceOpener(database.session, history, cleanup).open_all(
            sources, request.conditions, columns, exact=True
        )
        shares = pl.concat(_shares(opened, list(quotas)) for opened in open_sources)
        held = np.sum(
            [sizes @ flags for flags, sizes in (each.match_counts for each in open_sources)], axis=0
        )
        if len(open_sources) > 1:
            values = {"open_sources": open_sources, "quotas": request.conditions}
            held = np.minimum(held, database.session.rows("tailoring/distinct_matches", **values)[0])
        draws = _least_draws(open_sources, np.minimum(request.wanted, held))
    lines = pl.DataFrame(
        {
            "source": [opened.name for opened in open_sources],
            "price": [opened.source.cost for opened in open_sources],
            "drawn": draws,
        }
    ).with_columns(cost=pl.col("price") * pl.col("drawn"))
    lacking = zip(request.conditions, np.array(request.wanted) - held, strict=True)
    unmet = {quota: int(rows) for quota, rows in lacking if rows > 0}
    return Preview(shares, lines, float(lines["cost"].sum()), unmet)


def match_counts(
    conditions: Sequence[str], sources: Sequence[Source], db: Database, columns: Columns
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each source, the combinations of conditions that its unpaid rows match, and the rows of each."""
    request = PurchaseRequest(dict.fromkeys(conditions, 0))
    with ExitStack() as cleanup:
        open_sources = SourceOpener(db.session, Ledger(db.session).history(), cleanup).open_all(
            sources, request.conditions, columns
        )
        return [opened.match_counts for opened in open_sources]


def simulate(
    quotas: Quotas,
    sources: Sequence[Source],
    strategies: Sequence[str] = STRATEGIES,
    budget: float | None = None,
    seed: int | Sequence[int] = 0,
    db: Db = None,
    *,
    columns: Columns = None,
    alpha: float = EXPLORATION,
    patience: int = PATIENCE,
    reshuffle: bool = True,
) -> pl.DataFrame:
    """What `acquire` would draw and pay, for each strategy, seed and source. Nothing is spent or recorded.

    `total_cost` and `missing`, the rows that the quotas would still lack, are those of the whole run.
    """
    names = [strategies] if isinstance(strategies, str) else strategies
    seeds = seed if isinstance(seed, Sequence) else [seed]
    requests = [
        PurchaseRequest(quotas, name, budget, each, alpha, patience, reshuffle)
        for name in names
        for each in seeds
    ]
    if not requests:
        raise OptionError("There is nothing to simulate. Give at least one strategy and one seed.")
    with _opened(db) as database, ExitStack() as cleanup:
        history = Ledger(database.session).history()
        open_sources = SourceOpener(database.session, history, cleanup).open_all(
            sources, requests[0].conditions, columns
        )
        return pl.concat([_simulated(request, open_sources, history) for request in requests])


def purchases(db: Database | Location, key: str | None = None) -> Purchase:
    """Everything that `db` has recorded as one purchase, or the one with this key; empty if there is none.

    `draws` has a line for each purchase and source, with `purchase_id` and `key`. `unmet` is as the last
    purchase for each quota left it.
    """
    if db is None or not isinstance(key, str | None):
        raise OptionError("purchases needs the db that recorded them, and a key that is text or None.")
    is_absent = isinstance(db, str | PathLike) and not Path(db).expanduser().exists()
    with _opened(None if is_absent else db) as database:  # reading makes no file
        return Ledger(database.session).purchases(key)


@contextmanager
def _opened(db: Db) -> Iterator[Database]:
    with nullcontext(db) if isinstance(db, Database) else connect(MEMORY if db is None else db) as database:
        yield database


def _least_draws(open_sources: Sequence[OpenSource], wanted: np.ndarray) -> np.ndarray:
    """The cheapest draws per source that meet the quotas in expectation.

    A filterable source is taken to sell each combination of quotas separately. That counts a row of several
    quotas once, and no way of filtering does better.
    """
    offers = []  # source, price, share of each quota, rows
    for index, opened in enumerate(open_sources):
        flags, sizes = opened.match_counts
        if not opened.filterable:
            flags, sizes = (sizes @ flags / max(sizes.sum(), 1))[None], sizes.sum(keepdims=True)
        offers += [(index, opened.source.cost, *each) for each in zip(flags * 1.0, sizes, strict=True)]
    if not wanted.any():
        return np.zeros(len(open_sources))
    sources, prices, shares, left = map(np.array, zip(*offers, strict=True))
    return np.bincount(sources, plan(Supply(sources, prices, shares, left, wanted)), len(open_sources))


def _repeated(ledger: Ledger, key: str, quotas: Quotas) -> Purchase:
    purchase = ledger.purchases(key)
    notes = purchase.notes
    if ledger.quotas(key) != quotas:
        notes = [
            *notes,
            f"The key {key!r} was used for other quotas. This is that purchase; nothing was bought.",
        ]
    return replace(purchase, draws=purchase.draws.select(*DRAWS), notes=notes)


def _simulated(
    request: PurchaseRequest, open_sources: Sequence[OpenSource], history: PastPurchases
) -> pl.DataFrame:
    with ExitStack() as cleanup:
        buyer = Buyer(request, open_sources, history.draws, cleanup)
        buyer.buy()
    return buyer.draws().select(
        pl.lit(request.strategy).alias("strategy"),
        pl.lit(request.seed, pl.Int64).alias("seed"),
        pl.all(),
        total_cost=pl.lit(float(buyer.spent)),
        missing=pl.lit(int(buyer.missing.sum()), pl.Int64),
    )


def _shares(opened: OpenSource, quotas: list[str]) -> pl.DataFrame:
    matches, sizes = opened.match_counts
    matching = (sizes @ matches)[: len(quotas)]
    return pl.DataFrame({"quota": pl.Series(quotas, dtype=pl.String), "matching": matching}).select(
        "quota",
        pl.lit(opened.name).alias("source"),
        pl.lit(int(sizes.sum()), pl.Int64).alias("rows"),
        "matching",
        share=pl.col("matching") / max(int(sizes.sum()), 1),
    )
