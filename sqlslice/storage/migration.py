"""Reads the state of format version 1, whose tables of sums version 2 can use as they are."""

from typing import Any

from sqlslice.features.columns import Column
from sqlslice.features.feature import Feature
from sqlslice.features.fixed_bins import fixed_predicates
from sqlslice.features.predicates import Predicates
from sqlslice.options import DEFAULT_BINS

_DEFAULTS = {"bins": DEFAULT_BINS, "binning": "quantile"}


def from_version_1(old: dict[str, Any]) -> tuple[dict[str, Any], list[Feature], Predicates]:
    """The state as version 2 has it, and the features and predicates, which version 1 kept in the state."""
    features = [
        Feature(
            Column(each["column"], old["types"][each["column"]]),
            each["kind"],
            each["points"],
            each["points"] if each["kind"] == "range" else [],
            "fixed" if each["given"] else "any",
            each["given"],
        )
        for each in old["features"]
    ]
    # Version 1 stored its defaults as if they had been given.
    options = old["options"] | {
        name: None for name, default in _DEFAULTS.items() if old["options"][name] == default
    }
    scale, (_, error, square, *_) = old["scale"], old["totals"]
    state = old | {
        **{
            name: [each[name] for each in old["features"]]
            for name in ("counts", "rare_bound", "fitted_shares")
        },
        "options": options,
        "last_search": old["last_search"] | {"learn": False},
        "ready_to_learn": False,
        # Its refused updates could leave rows behind, and its filters followed the machine's time zone.
        "doubtful": True,
        "consistent": True,
        "exponents": {"error": scale["exponent"], "square": scale["square_exponent"] + 2 * scale["exponent"]},
        "cut": scale["cut"],
        "magnitudes": [error, square],
        "error_histogram": old["spread"],
        "max_error": old["peak_bound"],
        "max_errors": old["peaks"],
        "reported": [],
        **dict.fromkeys(("empty_notes", "learned", "histograms", "view_levels")),
    }
    if not error:  # no unit suits errors that are all 0
        state["consistent"] = state["doubtful"] = False
    return state, features, fixed_predicates(features)
