"""What is measured, as named SQL expressions on a row."""

from dataclasses import dataclass
from typing import NamedTuple


class Mean(NamedTuple):
    """A figure that is shown beside each listed slice: the sum of `total` over the sum of `weight`."""

    name: str
    total: str
    weight: str | None = None  # without it, each row counts once


@dataclass(frozen=True)
class Measure:
    """A slice's measure is the sum of `error` over the sum of `mass`. Each expression gives a DOUBLE."""

    error: str
    mass: str | None = None  # at least 0; without it, each row has the mass 1
    signed: bool = False  # errors may be negative
    means: tuple[Mean, ...] = ()
    variance: str | None = None  # of a signed error, if the model's own probabilities are right
    tested: bool = True  # whether its slices get p-values

    @property
    def is_plain(self) -> bool:
        """Whether it is SliceLine's mean of errors that are at least 0."""
        return not (self.signed or self.mass)

    @property
    def reported(self) -> dict[str, str]:
        """The expressions that are summed for the listed slices alone, by name."""
        reported = {
            f"{mean.name}_{part}": sql
            for mean in self.means
            for part, sql in (("total", mean.total), ("weight", mean.weight))
        }
        if self.signed and self.tested:
            reported["positive_square"] = f"pow(least(greatest({self.error}, 0), 1e70), 2)"
        return {name: sql for name, sql in (reported | {"variance": self.variance}).items() if sql}

    @property
    def expressions(self) -> dict[str, str]:
        return {"error": self.error} | ({"mass": self.mass} if self.mass else {}) | self.reported
