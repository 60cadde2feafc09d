"""The authors' sliceLine and incSliceLine, as shipped in Apache SystemDS."""

import math
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from benchmarks.harness.child import GB, Limits, Outcome, run_capped
from benchmarks.harness.workload import Workload, scratch_file

SCRIPT = Path(__file__).with_name("systemds.dml")
WARM_UP_ROWS = 35_000
HEAP_SHARE = 0.93  # The rest of the memory limit is for the JVM itself.
SEARCH_REPEATS = {"most": 3, "budget": 6}
UPDATE_BUDGET_SECONDS = 12


def search(limits: Limits, python: str, workload: Workload) -> Outcome:
    """Time sliceLine. The figures are the median `seconds` and the `scores`."""
    return _run(limits, python, workload, [], {"delta": 0, **SEARCH_REPEATS})


def update(limits: Limits, python: str, workload: Workload, inserts: Sequence[pl.DataFrame]) -> Outcome:
    """Time incSliceLine's exact mode: `seconds`, `first_call_seconds`, and the first update's `scores`."""
    repeats = {"delta": inserts[0].height, "most": len(inserts), "budget": UPDATE_BUDGET_SECONDS}
    return _run(limits, python, workload, inserts, repeats)


def _run(
    limits: Limits, python: str, workload: Workload, inserts: Sequence[pl.DataFrame], repeats: dict[str, int]
) -> Outcome:
    with scratch_file("rows.csv") as file:
        rows = pl.concat([workload.rows, *inserts]).select(*workload.loading["categorical"], "error")
        rows.write_csv(file, include_header=False)
        arguments = {"file": file, **_search_arguments(workload), **repeats}
        named = [f"{name}={value}" for name, value in arguments.items()]
        outcome = run_capped(limits, [*_java(limits, python, file.parent), "-nvargs", *named], "run 0")
    runs = [run for name, run in outcome.figures.items() if name.startswith("run ")]
    first_call = outcome.get("first call")
    outcome.figures = {"first_call_seconds": first_call["seconds"]} if first_call else {}
    if runs:
        outcome.figures["seconds"] = statistics.median(run["seconds"] for run in runs)
        outcome.figures["scores"] = runs[0]["scores"]
    return outcome


def _search_arguments(workload: Workload) -> dict[str, float]:
    options = workload.search
    stride = math.ceil(workload.rows.height / WARM_UP_ROWS)
    return {
        "rows": workload.rows.height,
        "k": options["k"],
        "alpha": options["alpha"],
        "support": options["min_support"],
        "depth": options["max_level"] or 0,
        # A few seconds of the same code, to let the JVM compile it.
        "warm_up_stride": stride,
        "warm_up_support": options["min_support"] // stride,
        "warm_up_depth": 3 if stride == 1 else 2,
    }


def _java(limits: Limits, python: str, folder: Path) -> list[str]:
    locate = "import importlib.util as u; print(u.find_spec('systemds').submodule_search_locations[0])"
    package = subprocess.check_output([python, "-c", locate], text=True).strip()
    classes = ":".join(f"{package}/{part}" for part in ("SystemDS.jar", "lib/*", "lib/hadoop/*", "conf"))
    heap_megabytes = int(limits.gigabytes * GB * HEAP_SHARE / 2**20)
    # Otherwise SystemDS leaves its scratch_space folder in the working directory.
    config = folder / "config.xml"
    config.write_text(
        f"<root><sysds.scratch>{folder}/scratch</sysds.scratch>"
        f"<sysds.localtmpdir>{folder}/local</sysds.localtmpdir></root>"
    )
    return [
        *("java", f"-Xmx{heap_megabytes}m", "--add-modules=jdk.incubator.vector", "-cp", classes),
        *("org.apache.sysds.api.DMLScript", "-f", str(SCRIPT), "-exec", "singlenode", "-config", str(config)),
    ]
