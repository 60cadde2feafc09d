"""The words for how two runs or two periods differ."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlslice.display.figures import error_value
from sqlslice.display.slices import extent
from sqlslice.display.text import share, visible
from sqlslice.errors import counted, option_name

if TYPE_CHECKING:
    from sqlslice.compare.changes import Changes

# For each value of a diff's `change`. A slice can leave the list although its error rose.
CHANGE_WORDS = {
    "new": "new",
    "worse": "worse",
    "better": "better",
    "gone": "no longer listed",
    "same": "same",
}
REPLACED = "The data was replaced between these runs."
EFFECT_LEGEND = "The effects are what a slice added to the overall error, by getting worse or by its share."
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


def cause_words(row: Mapping[str, Any]) -> str:
    """For a slice of `changes`."""
    return (
        "worse"
        if row["cause"] == "rate"
        else "grew"
        if row["share_after"] > row["share_before"]
        else "shrank"
    )


def changes_headline(changes: "Changes") -> list[str]:
    periods = {"Before": changes.before, "After": changes.after}
    confirmed = changes.slices.filter("significant")["cause"].to_list()
    counts = {"got worse": confirmed.count("rate"), "only grew or shrank": confirmed.count("mix")}
    found = ", and ".join(f"{counted(count, 'slice')} {words}" for words, count in counts.items() if count)
    return [
        found or "No slice is confirmed to have raised the error",
        *(
            f"{name}: {own.first} to {own.last}, {extent(own.rows, own.error_mean, changes.loss)}"
            for name, own in periods.items()
        ),
    ]


def changes_as_text(changes: "Changes") -> str:
    error = partial(error_value, loss=changes.loss)
    lines = [
        f"{place:>3}. {row['description']}: {cause_words(row)}, error {error(row['error_mean_before'])} to "
        f"{error(row['error_mean_after'])}, share {share(row['share_before'])} to "
        f"{share(row['share_after'])}" + ("" if row["significant"] else " (unconfirmed)")
        for place, row in enumerate(changes.slices.to_dicts(), 1)
    ]
    notes = [f"Note: {note}" for note in changes.notes]
    return "\n".join(map(visible, [*changes_headline(changes), *lines, *notes]))


def _shown(value: object) -> object:
    return "unlimited" if value is None else ("off", "on")[value] if isinstance(value, bool) else value
