"""A list of slices, arranged for reading."""

from typing import TYPE_CHECKING, Any, Protocol

from sqlslice.display.figures import against_baseline, error_phrase, predicted_against_actual
from sqlslice.display.text import share, times, visible
from sqlslice.errors import counted

if TYPE_CHECKING:
    import polars as pl

    from sqlslice.measures.losses import Loss

UNCONFIRMED = "Unconfirmed: may be chance"
LIFT_LEGEND = "Lift is a slice's mean error over that of all rows."
WITHOUT_LEGEND = "Without is the lift with each predicate dropped in turn."


class Listing(Protocol):
    """The part of a Result that is shown."""

    @property
    def slices(self) -> "pl.DataFrame": ...
    @property
    def contributions(self) -> "pl.DataFrame": ...
    @property
    def rows(self) -> int: ...
    @property
    def error_mean(self) -> float: ...
    @property
    def error_share(self) -> float: ...
    @property
    def exact(self) -> bool: ...
    @property
    def exact_level(self) -> int: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def loss(self) -> "Loss | None": ...


def lift_legend(result: Listing) -> str:
    if result.loss and result.loss.measure.signed:
        return "Lift is 1 plus a slice's excess error, divided by the mean absolute error of all rows."
    return LIFT_LEGEND


def extent(rows: int, error_mean: float, loss: "Loss | None" = None) -> str:
    return f"{counted(rows, 'row')}, {error_phrase(error_mean, loss)}"


def headline(result: Listing) -> str:
    found = len(result.slices)
    holding = f"{'holds' if found == 1 else 'hold'} {share(result.error_share)} of all error"
    listed = f"{counted(found, 'slice')} {holding}" if found else "No slices found"
    whole = extent(result.rows, result.error_mean, result.loss)
    if not result.exact and result.exact_level:  # at level 0, no complete list was promised
        whole += f"; approximate beyond {counted(result.exact_level, 'predicate')}"
    return f"{listed} ({whole})"


def with_predicates(result: Listing) -> list[dict[str, Any]]:
    """The slices in rank order, each with its rows of `contributions` as `predicates`."""
    slices: dict[int, dict[str, Any]] = {
        row["rank"]: row | {"predicates": []} for row in result.slices.to_dicts()
    }
    for predicate in result.contributions.to_dicts():
        slices[predicate.pop("rank")]["predicates"].append(predicate)
    return list(slices.values())


def by_confidence(result: Listing) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The significant slices, and the others."""
    slices = with_predicates(result)
    return [row for row in slices if row["significant"]], [row for row in slices if not row["significant"]]


def as_text(result: Listing) -> str:
    return plain_list(
        headline(result), result.slices, result.notes, "significant", "unconfirmed", result.loss
    )


def plain_list(
    title: str,
    slices: "pl.DataFrame",
    notes: list[str],
    flag: str,
    otherwise: str,
    loss: "Loss | None" = None,
) -> str:
    """A line for each slice, marked with `otherwise` unless its column `flag` is true."""
    lines = [
        f"{row['rank']:>3}. {row['description']}: {counted(row['size'], 'row')}, lift {times(row['lift'])}"
        + "".join(
            f"; {words}"
            for words in (against_baseline(row, loss), predicted_against_actual(row, loss))
            if words
        )
        + ("" if row[flag] else f" ({otherwise})")
        for row in slices.to_dicts()
    ]
    return "\n".join(map(visible, [title, *lines, *(f"Note: {note}" for note in notes)]))
