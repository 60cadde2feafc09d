"""Load plus search from a table in memory, beside SystemDS and sliceline, with everyone's scores checked.

All cases with both peers take about twenty minutes, of which SystemDS needs eleven for covtype-3.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import sqlslice
from benchmarks.harness import tables
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.cases import CASES, Case
from benchmarks.harness.child import Limits, Outcome, emit, in_child
from benchmarks.harness.tables import Table, duration_or_failure, quotient, size, times
from benchmarks.harness.timing import median_of, timed
from benchmarks.harness.workload import Workload, scores_of, warm_up
from benchmarks.peers import slicefinder, systemds

PEERS = ["systemds", "sliceline"]
SLOWER_PEER_SECONDS = 60


def time_search(workload: Workload) -> None:
    def load_and_find() -> "sqlslice.Result":
        with sqlslice.connect() as db:
            return workload.load_and_find(db)

    warm_up()
    seconds, result = median_of(lambda: timed(workload.find))
    emit(seconds=seconds, scores=scores_of(result))
    seconds, result = median_of(lambda: timed(load_and_find))
    emit(stored_seconds=seconds, stored_scores=scores_of(result))


def time_coded(case: Case, data: Path) -> None:
    time_search(case.workload(data))


def run_sliceline(limits: Limits, args: argparse.Namespace, case: Case, workload: Workload) -> Outcome:
    parameters = {
        "k": workload.search["k"],
        "alpha": workload.search["alpha"],
        "min_sup": workload.search["min_support"],
        "max_l": case.depth or len(workload.loading["categorical"]),
    }
    path = case.path(args.data)
    return in_child(limits, slicefinder.fit, slicefinder.SLICELINE, path, parameters, python=args.peer_python)


def run_peers(args: argparse.Namespace, case: Case) -> dict[str, Outcome]:
    outcomes = {peer: Outcome(failure="not run") for peer in PEERS}
    if case.name not in args.peer_cases:
        return outcomes
    limits, workload = limits_of(args), case.workload(args.data)
    if "systemds" in args.peers:
        outcomes["systemds"] = systemds.search(limits, args.peer_python, workload)
    if seconds := outcomes["systemds"].get("seconds"):
        # Only the faster peer counts, so the second is stopped when it is well behind the first.
        limits = replace(limits, seconds=min(limits.seconds, seconds + SLOWER_PEER_SECONDS))
    if "sliceline" in args.peers:
        outcomes["sliceline"] = run_sliceline(limits, args, case, workload)
    return outcomes


def peer_cell(case: Case, peer: Outcome) -> str | None:
    if peer.get("seconds") is None:
        return peer.failure
    return f"{duration_or_failure(peer)}, {size(peer.peak_bytes)}, {case.verdict(peer.get('scores'))}"


def our_verdict(case: Case, ours: Outcome) -> str | None:
    verdict = case.verdict(ours.get("scores"))
    return case.verdict(ours.get("stored_scores")) if verdict == "right" else verdict


def compare(args: argparse.Namespace) -> None:
    table = Table(
        "Plain ranking on the coded tables. A peer's cell has its time, peak memory and scores.",
        *("case", "`find`", "`connect`, `load`, `find`", "peak memory", "scores", "SystemDS", "sliceline"),
        *("faster peer / `find`", "faster peer / `connect`, `load`, `find`"),
    )
    gains, stored_gains = [], []
    for case in (CASES[name] for name in args.cases):
        ours = in_child(limits_of(args), time_coded, case, args.data)
        peers = run_peers(args, case)
        faster = min(filter(None, (peer.get("seconds") for peer in peers.values())), default=None)
        gains.append(quotient(faster, ours.get("seconds")))
        stored_gains.append(quotient(faster, ours.get("stored_seconds")))
        table.row(
            *(case.name, duration_or_failure(ours), duration_or_failure(ours, "stored_seconds")),
            *(size(ours.peak_bytes), our_verdict(case, ours)),
            *(peer_cell(case, peer) for peer in peers.values()),
            *(times(gains[-1]), times(stored_gains[-1])),
        )
    tables.print_geometric_mean("`find` against the faster peer", gains)
    tables.print_geometric_mean("`connect`, `load`, `find` against the faster peer", stored_gains)


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--cases", CASES, "the cases to run")
    parser.choice("--peers", PEERS, "the peers to run; give no name for none")
    parser.choice("--peer-cases", CASES, "of the cases, those that the peers run too")
    parser.peer_python()
    parser.limits(seconds=900)
    args = parser.parse_args()
    tables.print_machine(args.peer_python, args.peers)
    compare(args)


if __name__ == "__main__":
    main()
