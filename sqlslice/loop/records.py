"""Reads and writes the loop's tables."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl

from sqlslice import tailoring
from sqlslice.database import Database
from sqlslice.errors import DatabaseError, DataError, OptionError
from sqlslice.loop.curves import FEW_ROWS, SCARCITY, ScoredRows
from sqlslice.loop.setup import LoopSetup
from sqlslice.loop.task import Task
from sqlslice.loop.wording import ALL_ROWS, ANY_ROW
from sqlslice.result import Result
from sqlslice.searching import find
from sqlslice.tailoring import Purchase
from sqlslice.tailoring.ledger import DRAWS
from sqlslice.tailoring.open_source import as_flags
from sqlslice.tailoring.request import amount


class Round(NamedTuple):
    number: int
    run_id: int | None  # its search
    measured: bool  # the slice tables are up to date
    bought: bool  # rows for the next round are paid for


class Records:
    def __init__(self, db: Database, setup: LoopSetup, task: Task) -> None:
        self._db, self._session, self._setup, self._task = db, db.session, setup, task
        self._layout = setup.layout

    @contextmanager
    def step(self) -> Iterator[None]:
        """A transaction that no other connection's step can run beside."""
        with self._db.writing():
            self._claim()
            yield

    def latest(self) -> Round | None:
        return next((Round(*row) for row in self._session.rows("loop/latest")), None)

    def trained(self) -> Round:
        if latest := self.latest():
            return latest
        raise OptionError("There is no model yet. Train one first.")

    def searched(self) -> Round:
        if (latest := self.trained()).run_id is None:
            raise OptionError(f"The model of round {latest.number} has no slices yet. Find them first.")
        return latest

    def inputs(self, number: int) -> pl.DataFrame:
        """All rows of a round, as a model reads them."""
        values = {"layout": self._layout, "round": number, "problem": self._setup.problem}
        return pl.DataFrame(self._session.arrow("loop/inputs", stored=True, **values))

    def add_round(self, number: int, losses: pl.DataFrame, trees: bytes | None, codebook: str | None) -> None:
        if not losses["loss"].is_finite().all():
            raise DataError(
                "The model's predictions are not all finite. Check its parameters and the target."
            )
        model = pl.DataFrame(
            {"trees": [trees], "codebook": [codebook]}, {"trees": pl.Binary, "codebook": pl.String}
        )
        tables = {"sqlslice_losses": losses.to_arrow(), "sqlslice_model": model.to_arrow()}
        self._session.run("loop/add_round", tables, round=number)

    def model(self, number: int) -> tuple[Any, ...]:
        return self._select("loop_models", ["trees", "codebook"], f"round = {number}")[0]

    def load_losses(self, number: int) -> Result | None:
        """Load a round's losses as the errors to search. Later rounds update them, which gives a result."""
        self._claim()
        task, layout = self._task, self._layout
        values = {"layout": layout, "round": number, "part": task.search_on}
        if (since := self._last_searched()) is None:
            self._db.load(
                query=self._session.render("loop/searched_rows", since=-1, **values),
                id="sqlslice_row",
                **self._data_options(),
            )
            return None
        new = self._session.arrow("loop/searched_rows", since=since, **values)
        errors = self._session.arrow("loop/searched_losses", since=since, **values)
        return self._db.update(insert=new if len(new) else None, errors=errors)

    def record_search(self, latest: Round, result: Result) -> None:
        """Once a round has bought rows, it keeps the slices that it bought them for."""
        if not (latest.bought and latest.run_id):
            self._session.run("loop/note_search", round=latest.number, run_id=result.run_id)

    def measure(self) -> None:
        if (latest := self.latest()) and not latest.measured:
            with self._db.writing():
                self._session.run("loop/list_slices", searched=self._last_searched() is not None)
                self._session.run("loop/measure", slices=self._select("loop_slices", ["slice", '"where"']))

    def measured(self, table: str, *order: str) -> pl.DataFrame:
        self.measure()
        return self._db.table(table).sort(*order)

    def known_slices(self) -> dict[str, str]:
        """The description of each slice found so far, by its condition."""
        return dict(self.measured("loop_slices", "slice")["where", "description"].iter_rows())

    def scarce_groups(self) -> dict[str, str]:
        """Single predicates that are far rarer in the first training rows than in the validation rows.

        The search for high losses may list only parts of such a group, or noisy slices in its place.
        """
        rows = self._session.arrow("loop/first_parts", layout=self._layout)
        learn = self._task.search.get("learn")
        found = find(
            rows, **self._data_options(), max_level=1, alpha=1, min_support=FEW_ROWS // 2, learn=learn
        )
        share, overall = pl.col("error_mean"), found.error_mean
        is_scarce = share / (1 - share) >= SCARCITY * overall / (1 - overall)
        return dict(found.slices.filter(is_scarce, "significant")["where", "description"].iter_rows())

    def membership(self, number: int, conditions: list[str]) -> ScoredRows:
        table = self._session.arrow("loop/membership", round=number, conditions=conditions)
        is_validation, first, latest = (column.to_numpy() for column in table.columns[:3])
        return ScoredRows(as_flags(table.columns[3:]), is_validation, first, latest)

    def add_forecast(self, number: int, forecast: pl.DataFrame) -> None:
        rows = forecast.select(pl.lit(number).alias("round"), pl.all()).to_arrow()
        self._session.run("storage/write", {"sqlslice_rows": rows}, table="loop_forecasts", replace=False)

    def gains(self) -> pl.DataFrame:
        self.measure()
        conditions = [*self._session.rows("loop/followed"), (ANY_ROW, ALL_ROWS, 1)]
        return self._session.frame("loop/gains", conditions=conditions)

    def changed_quotas(self) -> dict[str, int]:
        return dict(self._session.rows("loop/changed_quotas"))

    def want(self, number: int, quotas: Mapping[str, int]) -> None:
        rows = pl.DataFrame(list(quotas.items()), {"where": pl.String, "wanted": pl.Int64}, orient="row")
        self._session.run("loop/want", {"sqlslice_quotas": rows.to_arrow()}, round=number)

    @staticmethod
    def key(number: int) -> str:
        return f"round {number}"

    def spent(self) -> Fraction:
        lines = self._select("loop_purchases", ["price", "drawn"])
        return sum((amount("price", price) * drawn for price, drawn in lines), Fraction(0))

    def add_purchase(self, number: int, purchase: Purchase) -> None:
        notes = pl.DataFrame({"note": purchase.notes}, {"note": pl.String})
        values = {"layout": self._layout, "by_content": self._setup.by_content, "keep": self._task.keep}
        tables = {"sqlslice_notes": notes.to_arrow()}
        self._session.run("loop/add_purchase", tables, round=number, key=self.key(number), **values)

    def purchase(self, number: int) -> Purchase:
        purchase = tailoring.purchases(self._db, self.key(number))
        return replace(purchase, draws=purchase.draws.select(*DRAWS), notes=self.notes(number))

    def notes(self, number: int) -> list[str]:
        return [note for (note,) in self._select("loop_notes", ["note"], f"round = {int(number)}")]

    def with_descriptions(self, notes: list[str], others: Mapping[str, str]) -> list[str]:
        """Notes that name slices by their descriptions, not by their SQL."""
        for where, description in {**others, **self.known_slices(), ANY_ROW: ALL_ROWS}.items():
            notes = [note.replace(repr(where), description) for note in notes]
        return notes

    def _data_options(self) -> dict[str, Any]:
        kinds = self._layout.kinds
        categorical = [name for name, kind in kinds.items() if kind == "category"]
        bins = {key: getattr(self._task, key) for key in ("bins", "binning", "borders")}
        return {"error": "sqlslice_loss", "features": list(kinds), "categorical": categorical, **bins}

    def _claim(self) -> None:
        if self._session.rows("loop/claim", start_id=self._setup.start_id) != [(1,)]:
            raise DatabaseError("The database now holds another loop. Open this task again.")

    def _last_searched(self) -> int | None:
        return self._select("loop_models", ["max(round)"], "run_id IS NOT NULL")[0][0]

    def _select(self, table: str, columns: list[str], condition: str | None = None) -> list[tuple[Any, ...]]:
        relation = f"{self._session.schema}.{table}"
        return self._session.rows("execution/select", relation=relation, columns=columns, condition=condition)
