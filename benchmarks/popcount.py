"""How far the evaluation of a level is from a compiled AND and popcount loop, both on all cores.

The generated table is dense noise, so that next to nothing is pruned. sqlslice's time is that of the whole
level, with enumeration, error sums and whichever SQL plan it picks; the loop only counts rows.
"""

from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.child import run_capped
from benchmarks.harness.tables import Table, duration, print_machine, ratio
from benchmarks.harness.workload import PLAIN, Workload, warm_up

VALUES = 3
WORD_ROWS = 64


def main() -> None:
    parser = Parser(__doc__)
    parser.option("--rows", 2**18, "the rows of the table", type=int)
    parser.option("--columns", 32, f"its columns, of {VALUES} values each", type=int)
    parser.peer_python()
    parser.limits(seconds=120)
    args = parser.parse_args()
    print_machine(args.peer_python, ["numba"])
    words = args.rows // WORD_ROWS
    command = [
        args.peer_python,
        "-m",
        "benchmarks.peers.compiled_loop",
        str(args.columns * VALUES),
        str(words),
    ]
    loop = run_capped(limits_of(args), command)
    warm_up()
    rows = generate.uniform_codes(args.rows, columns=args.columns, values=VALUES).drop("id")
    result = Workload(rows, search=PLAIN | {"alpha": 0.99, "max_level": 3}).find()
    table = Table(
        f"Nanoseconds per candidate and {WORD_ROWS}-row word, on a generated table of {args.rows:,} rows.",
        *("level", "slices evaluated", "time", "sqlslice", "compiled loop", "sqlslice / loop"),
    )
    for level, evaluated, seconds in result.pruning.select("level", "evaluated", "seconds").iter_rows():
        if level > 1 and evaluated:
            ours, theirs = seconds * 1e9 / evaluated / words, loop.get(f"level {level}")
            theirs_shown = loop.failure or f"{theirs:.3f}"
            table.row(level, evaluated, duration(seconds), f"{ours:.3f}", theirs_shown, ratio(ours, theirs))


if __name__ == "__main__":
    main()
