"""Markdown output. Rows are printed as they finish, so that an interrupted run keeps its figures."""

import os
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness.child import GB, MACHINE_BYTES, Outcome

MISSING = "–"


class Table:
    def __init__(self, title: str, *columns: str) -> None:
        print(f"\n{title}\n")
        self.row(*columns)
        self.row(*["---"] * len(columns))

    def row(self, *cells: object) -> None:
        print("| " + " | ".join(map(_text, cells)) + " |", flush=True)


def _text(cell: object) -> str:
    if cell is None:
        return MISSING
    return f"{cell:,}" if isinstance(cell, int) else str(cell)


def rounded(number: float) -> str:
    """About three significant digits, with no exponent."""
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2}f}"


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return f"{rounded(seconds * 1000)} ms" if seconds < 1 else f"{rounded(seconds)} s"


def size(count: int) -> str:
    return f"{rounded(count / 10**6)} MB" if count < GB else f"{rounded(count / GB)} GB"


def quotient(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def times(factor: float | None) -> str | None:
    return None if factor is None else f"{rounded(factor)}×"


def ratio(numerator: float | None, denominator: float | None) -> str | None:
    return times(quotient(numerator, denominator))


def duration_or_failure(outcome: Outcome, figure: str = "seconds") -> str | None:
    return duration(outcome.get(figure)) or outcome.failure


def print_geometric_mean(what: str, factors: Iterable[float | None]) -> None:
    known = [factor for factor in factors if factor]
    if known:
        mean, least = times(statistics.geometric_mean(known)), times(min(known))
        print(f"\n{what}: {mean} in the geometric mean of {len(known)} cases, and at least {least}.")


def print_machine(peer_python: str = "", peer_packages: Iterable[str] = ()) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = _versions(sys.executable, ["sqlslice", "duckdb", "polars"])
    if peer_packages:
        packages += ", " + _versions(peer_python, peer_packages)
    print(
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{size(MACHINE_BYTES)}; Python {platform.python_version()}, {packages}.",
        flush=True,
    )


def _versions(python: str, packages: Iterable[str]) -> str:
    script = (
        "import sys, importlib.metadata as m; print(*(f'{p} {m.version(p)}' for p in sys.argv[1:]), sep=', ')"
    )
    asked = subprocess.run([python, "-c", script, *packages], capture_output=True, text=True)
    if asked.returncode:
        raise SystemExit(
            f"{python} lacks one of {', '.join(packages)}. "
            "Install benchmarks/requirements.txt, and pass that interpreter as --peer-python."
        )
    return asked.stdout.strip()
