"""Merges the findings of different questions that are about the same rows."""

from typing import Any

from sqlslice.backends.backend import Backend
from sqlslice.backends.moments import read_cells
from sqlslice.measures.measure import Measure

# Two findings are about the same rows if they share so many of those that lie in either.
_SAME_SHARE = 0.5
# A finding is part of an earlier one that has so many of its rows. That is a fault around hard rows, or one
# of its own kind, unless the later one is so many times worse.
_INSIDE_SHARE, _MUCH_WORSE = 0.7, 3
# Hard rows name the fault that has this share of them, as it may be what sets their means apart.
_NOTED_SHARE = 0.05


def merge_findings(candidates: list[dict[str, Any]], rows: Backend, measure: Measure) -> list[dict[str, Any]]:
    """Of findings about the same rows the first stays, and lists the kinds of the others in `also`.

    Faults come first. Hard rows that overlap one get its rank and their share in it as `in_fault`.
    """
    if len(candidates) < 2:
        return candidates
    cells = read_cells(rows, measure, [each["where"] for each in candidates])
    shared = (cells.inside * cells.frame["size"].to_numpy()) @ cells.inside.T
    sizes, kept = shared.diagonal(), list[int]()

    def absorbs(first: int, second: int) -> bool:
        one, other, both = candidates[first], candidates[second], shared[first, second]
        if not (one["level"] and other["level"]):
            return one["level"] == other["level"]
        if {one["kind"], other["kind"]} == {"over-prediction", "under-prediction"}:
            return False
        is_like = one["kind"] == other["kind"] and other["error_mean"] < _MUCH_WORSE * one["error_mean"]
        if (is_like or (one["fault"] and not other["fault"])) and both >= _INSIDE_SHARE * sizes[second]:
            return True
        return bool(both >= _SAME_SHARE * (sizes[first] + sizes[second] - both))

    for place, candidate in enumerate(candidates):
        first = next((candidates[earlier] for earlier in kept if absorbs(earlier, place)), None)
        if first is None:
            kept.append(place)
        elif candidate["kind"] not in (first["kind"], *first["also"]):
            first["also"].append(candidate["kind"])
    faults = [place for place in kept if candidates[place]["fault"]]
    for place in kept[len(faults) :] if faults else ():
        nearest = int(shared[faults, place].argmax())
        if (share := shared[faults[nearest], place] / sizes[place]) >= _NOTED_SHARE:
            candidates[place]["in_fault"] = nearest + 1, share
    return [candidates[place] for place in kept]
