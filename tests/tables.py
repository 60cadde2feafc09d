"""Seeded random tables and options for comparing searches with brute force."""

from dataclasses import dataclass

import numpy as np
import polars as pl

ERROR_KINDS = ("binary", "continuous", "heavy", "tied", "tiny")


@dataclass
class Recipe:
    """Draws rows of one random shape, with a few planted problems."""

    rng: np.random.Generator
    kinds: list
    errors: str
    nulls: float
    next_id: int = 0

    @classmethod
    def random(cls, seed, columns=None, kinds=("text", "small", "number", "flag", "sparse")):
        rng = np.random.default_rng(seed)
        chosen = rng.choice(kinds, columns or rng.integers(1, 6)).tolist()
        return cls(rng, chosen, ERROR_KINDS[seed % len(ERROR_KINDS)], rng.choice([0, 0.1]))

    @property
    def borders(self):
        return {f"c{place}": [-0.8, 0.0, 0.7] for place, kind in enumerate(self.kinds) if kind == "number"}

    def rows(self, count, letters="abcd"):
        frame = pl.DataFrame(
            {f"c{place}": self._column(kind, count, letters) for place, kind in enumerate(self.kinds)}
        )
        ids = np.arange(self.next_id, self.next_id + count)
        self.next_id += count
        return frame.with_columns(id=ids, error=self.errors_for(frame))

    def errors_for(self, frame):
        rng, count = self.rng, len(frame)
        low = [frame[f"c{place}"].rank("dense").fill_null(0).to_numpy() for place in range(len(self.kinds))]
        low = [ranks <= ranks.max(initial=0) * 0.55 for ranks in low]
        risk = 0.1 + 0.45 * (low[0] & low[-1]) + 0.4 * (~low[0] & ~low[len(low) // 2] & low[len(low) // 3])
        return {
            "binary": (rng.random(count) < risk) * 1.0,
            "continuous": rng.gamma(4, risk),
            "heavy": (rng.standard_t(3, count) * risk) ** 2 * 1e9,
            "tied": rng.binomial(3, risk) * 0.25,
            "tiny": rng.gamma(4, risk) * 1e-14,
        }[self.errors]

    def options(self):
        def pick(*values):
            return values[self.rng.integers(len(values))]

        options = {
            "k": pick(1, 3, 10, 25),
            "alpha": pick(0.6, 0.8, 0.95, 0.98, 1.0),
            "min_support": pick(None, 2, 5, 0.07),
            "max_level": pick(1, 2, 3, 3, None if len(self.kinds) < 5 else 3),
            "ranges": pick(True, False),
            "distinct": pick(True, False),
        }
        options["learn"] = options["ranges"] and pick(True, False)
        if options["distinct"]:
            options |= {
                "min_gain": pick(0, 0.05, 0.2),
                "min_z": pick(0, 1, 2, 4),
                "min_novelty": pick(0.2, 0.5, 1),
            }
        return options

    def _column(self, kind, count, letters):
        rng = self.rng
        values = {
            "text": lambda: pl.Series(rng.choice(list(letters), count), dtype=pl.String),
            "small": lambda: pl.Series(rng.integers(-1, 3, count)),
            "number": lambda: pl.Series(rng.normal(size=count).round(1)),
            "flag": lambda: pl.Series(rng.random(count) < 0.4),
            "sparse": lambda: pl.Series(np.where(rng.random(count) < 0.93, "no", "yes"), dtype=pl.String),
        }[kind]()
        return values.scatter(np.flatnonzero(rng.random(count) < self.nulls), None)
