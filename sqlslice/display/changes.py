"""The words for how two runs differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlslice.errors import option_name

# For each value of a diff's `change`. A slice can leave the list although its error rose.
CHANGE_WORDS = {
    "new": "new",
    "worse": "worse",
    "better": "better",
    "gone": "no longer listed",
    "same": "same",
}
REPLACED = "The data was replaced between these runs."
_SETTINGS = ("k", "alpha", "min_support", "max_level", "ranges", "learn", "distinct")
_DISTINCT_SETTINGS = ("min_gain", "min_z", "min_novelty")


def label(row: Mapping[str, Any]) -> str:
    """A slice of a diff or a trend. A kept one has its name in front."""
    return f"{row['name']}: {row['description']}" if row["name"] else row["description"]


def between_runs(
    before: Mapping[str, Any], after: Mapping[str, Any], operations: Sequence[str], replaced: bool
) -> str | None:
    """How two rows of `runs` differ, apart from updated rows. `operations` led from one to the other."""
    names = _SETTINGS + _DISTINCT_SETTINGS * (before["distinct"] and after["distinct"])
    changed = [name for name in names if "find" in operations and before.get(name) != after.get(name)]
    # A support that is a share follows the number of rows, rounded up.
    follows = abs(before["min_support"] * after["rows"] - after["min_support"] * before["rows"])
    if "min_support" in changed and follows < max(before["rows"], after["rows"]):
        changed.remove("min_support")
    settings = ", ".join(
        f"{option_name(name)} from {_shown(before[name])} to {_shown(after[name])}" for name in changed
    )
    return " ".join([REPLACED] * replaced + [f"The settings changed: {settings}."] * bool(changed)) or None


def _shown(value: object) -> object:
    return "unlimited" if value is None else ("off", "on")[value] if isinstance(value, bool) else value
