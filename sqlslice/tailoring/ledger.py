"""Records purchases in the database, and reads them back."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.display.purchases import purchase_as_text
from sqlslice.errors import counted
from sqlslice.execution.session import Session
from sqlslice.tailoring.buyer import Buyer
from sqlslice.tailoring.columns import RESERVED, Types
from sqlslice.tailoring.open_source import PastPurchases
from sqlslice.tailoring.request import amount
from sqlslice.tailoring.sampler import KEYS

DRAWS = pl.Schema(
    {
        "source": pl.String,
        "price": pl.Float64,
        "drawn": pl.Int64,
        "kept": pl.Int64,
        "cost": pl.Float64,
        "share": pl.Float64,
    }
)


@dataclass(frozen=True)
class Purchase:
    """What was bought.

    `rows` are the paid rows that a quota wanted, in drawing order, and `surplus` the other paid rows. `draws`
    has a line for each source, and `unmet` maps each quota that stayed open to the rows still missing.
    `notes` say why they are.
    """

    rows: pl.DataFrame
    cost: float
    draws: pl.DataFrame
    unmet: dict[str, int]
    notes: list[str] = field(default_factory=list)
    surplus: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __repr__(self) -> str:
        paid = counted(int(self.draws["drawn"].sum()), "row")
        title = f"Paid {self.cost:,.2f} for {paid}, of which the quotas wanted {len(self.rows):,}"
        return purchase_as_text(title, self.draws, self.notes)


class PurchaseTables:
    """A buyer's draws, as the tables that are returned and recorded."""

    def __init__(self, session: Session, buyer: Buyer) -> None:
        self.session, self.buyer = session, buyer
        self.columns = buyer.samplers[0].opened.columns
        self.draws = self._draws()

    def drawn(self) -> AbstractContextManager[str]:
        """A temporary table of the drawn rows' values."""
        samplers = self.buyer.samplers
        return self.session.temporary(
            "tailoring/drawn",
            {"sqlslice_draws": self.draws},
            columns=self.columns,
            windows=[(sampler.opened.name, window) for sampler in samplers for window in sampler.windows],
            copies=any(sampler.has_copies for sampler in samplers),
        )

    def purchase(self, drawn: str) -> Purchase:
        rows, surplus = (
            self.session.frame("tailoring/in_order", relation=drawn, columns=self.columns, kept=kept)
            for kept in (True, False)
        )
        buyer = self.buyer
        return Purchase(rows, float(buyer.spent), buyer.draws(), buyer.unmet(), buyer.notes(), surplus)

    def _draws(self) -> pa.Table:
        batches = self.buyer.batches
        sources = np.repeat([batch.offer.source for batch in batches], [len(batch.kept) for batch in batches])
        names = pa.array([sampler.opened.name for sampler in self.buyer.samplers])
        keys = [batch.offer.sampler.keys[batch.positions] for batch in batches]
        stacked = np.concatenate([np.empty((0, len(KEYS)), np.uint64), *keys])
        return pa.table(
            {
                "position": np.arange(len(sources)),
                "source": names.take(sources.astype(np.int64)),
                **dict(zip(KEYS, stacked.T, strict=True)),
                "kept": np.concatenate([np.empty(0, bool), *(batch.kept for batch in batches)]),
            }
        )


class Ledger:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._tables = {name for (name,) in session.rows("tailoring/tables")}
        self._exists = "purchases" in self._tables

    def history(self) -> PastPurchases:
        if not self._exists:
            return PastPurchases()
        lines = self._read("purchase_sources").filter(pl.col("drawn") > 0)
        if lines.is_empty():
            return PastPurchases(columns=self._columns())
        return PastPurchases(
            draws=int(lines["drawn"].sum()),
            paid=f"{self._session.schema}.paid_rows",
            columns=self._columns(),
            identities={name: json.loads(types) for name, types in lines["source", "known_by"].iter_rows()},
        )

    def has(self, key: str) -> bool:
        return self._exists and not self._read("purchases", key).is_empty()

    def quotas(self, key: str) -> dict[str, int]:
        return dict(self._read("purchase_quotas", key)["quota", "wanted"].iter_rows())

    def purchases(self, key: str | None) -> Purchase:
        """The purchase with this key, or all of them as one."""
        if not self._exists:
            draws = pl.DataFrame(schema={"purchase_id": pl.Int64, "key": pl.String, **DRAWS})
            return Purchase(pl.DataFrame(), 0.0, draws, {})
        heads = self._read("purchases", key)
        draws = self._read("purchase_sources", key).select("purchase_id", "key", *DRAWS)
        latest = dict(self._read("purchase_quotas", key)["quota", "missing"].iter_rows())
        rows = self._rows("bought_rows", heads)
        return Purchase(
            rows=rows,
            surplus=self._rows("surplus_rows", heads) if "surplus_rows" in self._tables else rows.clear(),
            cost=float(
                sum(amount("price", price) * drawn for price, drawn in draws["price", "drawn"].rows())
            ),
            draws=draws,
            unmet={quota: missing for quota, missing in latest.items() if missing},
            notes=[note for notes in heads["notes"].to_list() for note in notes],
        )

    def record(self, result: PurchaseTables, drawn: str, key: str | None) -> None:
        if not self._exists:
            self._session.run("tailoring/create_ledger", drawn=drawn)
        buyer, request = result.buyer, result.buyer.request
        head = {
            "key": pa.array([key], pa.string()),
            "strategy": [request.strategy],
            "seed": [request.seed],
            "budget": pa.array([None if request.budget is None else float(request.budget)], pa.float64()),
            "cost": [float(buyer.spent)],
            "notes": pa.array([buyer.notes()], pa.list_(pa.string())),
            "made_at": [datetime.now(UTC).replace(tzinfo=None)],
        }
        quotas = {
            "position": np.arange(len(buyer.wanted)),
            "quota": request.conditions,
            "wanted": buyer.wanted,
            "missing": buyer.missing,
        }
        known_by = pl.Series("known_by", [json.dumps(sampler.opened.identity) for sampler in buyer.samplers])
        tables = {
            "sqlslice_purchase": pa.table(head),
            "sqlslice_quotas": pa.table(quotas).slice(0, len(request.quotas)),
            "sqlslice_sources": buyer.draws().with_row_index("position").with_columns(known_by).to_arrow(),
            "sqlslice_draws": result.draws,
        }
        purchase_id = len(self._read("purchases")) + 1
        self._session.run("tailoring/record", tables, drawn=drawn, purchase_id=purchase_id)

    def _rows(self, table: str, purchases: pl.DataFrame) -> pl.DataFrame:
        return self._session.frame(
            "tailoring/in_order",
            relation=f"{self._session.schema}.{table}",
            columns=self._columns(),
            purchase_ids=purchases["purchase_id"].to_list(),
        )

    def _columns(self) -> Types:
        types = self._session.types("execution/select", relation=f"{self._session.schema}.bought_rows")
        return {name: kind for name, kind in types.items() if not name.startswith(RESERVED)}

    def _read(self, table: str, key: str | None = None) -> pl.DataFrame:
        return pl.DataFrame(self._session.arrow("tailoring/recorded", table=table, key=key))
