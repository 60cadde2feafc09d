"""Child processes that are capped in time and memory, and whose peak memory is known (Linux only).

A child reports by printing JSON objects, one a line, so what it measured before a time-out is kept.
"""

import importlib
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

GB = 10**9
MACHINE_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
CHECKOUT = Path(__file__).parents[2]
POLL_SECONDS = 0.02
OUT_OF_MEMORY = re.compile("MemoryError|OutOfMemory|bad_alloc")


@dataclass(frozen=True)
class Limits:
    seconds: float
    gigabytes: float


@dataclass
class Outcome:
    figures: dict[str, Any] = field(default_factory=dict)
    peak_bytes: int = 0
    failure: str | None = None

    def get(self, figure: str) -> Any:
        return self.figures.get(figure)


def emit(**figures: Any) -> None:
    """Hand figures from a child to its parent."""
    print(json.dumps(figures), flush=True)


def in_child(limits: Limits, function: Callable[..., None], *args: Any, python: str = "") -> Outcome:
    """Run a function that calls `emit` in a new interpreter, by default of this environment."""
    module = sys.modules[function.__module__].__spec__.name  # Its importable name, even if it is __main__.
    with tempfile.NamedTemporaryFile() as call:
        pickle.dump((module, function.__name__, args), call)
        call.flush()
        return run_capped(limits, [python or sys.executable, "-m", __name__, call.name])


def run_capped(limits: Limits, command: list[str], needed: str | None = None) -> Outcome:
    """It has failed if it emits no figure, or not the `needed` one."""
    outcome = Outcome()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        # The child's own temporary folder is removed even if it has to be killed.
        environment = os.environ | {"TMPDIR": scratch}
        process = subprocess.Popen(
            command, stdout=log, stderr=log, cwd=CHECKOUT, env=environment, process_group=0
        )
        try:
            _watch(process, limits, outcome)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        log.seek(0)
        output = log.read()
    for line in re.findall(r'^\{".*\}$', output, re.MULTILINE):
        outcome.figures |= json.loads(line)
    finished = outcome.get(needed) if needed else outcome.figures
    if not outcome.failure and (process.returncode or not finished):
        outcome.failure = _explain(output, limits)
    return outcome


def _watch(process: subprocess.Popen, limits: Limits, outcome: Outcome) -> None:
    deadline = time.monotonic() + limits.seconds
    while process.poll() is None and not outcome.failure:
        outcome.peak_bytes = max(outcome.peak_bytes, _peak_bytes(process.pid))
        if outcome.peak_bytes > limits.gigabytes * GB:
            outcome.failure = _out_of_memory(limits)
        elif time.monotonic() > deadline:
            outcome.failure = f"time-out at {limits.seconds:.0f} s"
        time.sleep(POLL_SECONDS)


def _peak_bytes(pid: int) -> int:
    """Read the kernel's high-water mark; `ru_maxrss` would start at the parent's size."""
    mark = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(mark[1]) * 1024 if mark else 0


def _out_of_memory(limits: Limits) -> str:
    return f"out of memory at {limits.gigabytes:g} GB"


def _explain(output: str, limits: Limits) -> str:
    if OUT_OF_MEMORY.search(output):
        return _out_of_memory(limits)
    print(output[-3000:], file=sys.stderr)
    return "failed (see standard error)"


def _serve(call: Path) -> None:
    module, function, args = pickle.loads(call.read_bytes())
    getattr(importlib.import_module(module), function)(*args)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
