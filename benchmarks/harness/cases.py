"""The searches on real tables, with the scores that trying every slice gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.harness.workload import PAPER_OPTIONS, Workload

SCORE_TOLERANCE = 1e-6  # The expected scores have six decimals.


@dataclass(frozen=True)
class Case:
    table: str
    depth: int | None
    scores: str

    @property
    def name(self) -> str:
        return f"{self.table}-{self.depth or 'unlimited'}"

    def path(self, data: Path) -> Path:
        return data / "coded" / f"{self.table}.parquet"

    def workload(self, data: Path, copies: int = 1) -> Workload:
        return coded_workload(
            pl.concat([pl.read_parquet(self.path(data))] * copies, rechunk=True), self.depth
        )

    def verdict(self, scores: Sequence[float] | None) -> str | None:
        if scores is None:
            return None
        expected = [float(score) for score in self.scores.split()]
        return "right" if same_scores(scores, expected) else "wrong"


def same_scores(first: Sequence[float], second: Sequence[float]) -> bool:
    return len(first) == len(second) and all(
        abs(one - other) <= SCORE_TOLERANCE for one, other in zip(first, second, strict=True)
    )


def coded_workload(rows: pl.DataFrame, depth: int | None) -> Workload:
    """SliceLine as published: every column is a code, and the support is 1% of the rows."""
    search: dict[str, Any] = PAPER_OPTIONS | {"min_support": rows.height // 100, "max_level": depth}
    codes = [name for name in rows.columns if name not in ("id", "error")]
    return Workload(rows, {"categorical": codes}, search)


def scored_workload(data: Path, table: str) -> Workload:
    """The default search on readable columns."""
    return Workload(pl.read_parquet(data / "scored" / f"{table}.parquet"))


_CASES = [
    Case("adult", 3, ".796115 .794723 .793156 .788008 .773359 .767865 .766428 .760043 .755013 .754332"),
    Case("adult", 4, ".817909 .816414 .812296 .810625 .807911 .807540 .807425 .796115 .794723 .793156"),
    Case("adult", None, ".848745 .835425 .832282 .830732 .823884 .817909 .816414 .812296 .811593 .810625"),
    Case(
        "adult_logloss", 4, ".631211 .615648 .612185 .611495 .600830 .600299 .597711 .597629 .597311 .594717"
    ),
    Case("flights", 3, ".224965 .171736 .140934 .084328 .032165 .003038"),
    Case("covtype", 2, ".096475 .086380 .084306 .079296 .079252 .078547 .078534 .077318 .077210 .075228"),
    Case("covtype", 3, ".109928 .107977 .102089 .102043 .100495 .100436 .099049 .098925 .098773 .096931"),
]
CASES = {case.name: case for case in _CASES}
