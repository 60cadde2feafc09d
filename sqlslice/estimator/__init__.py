"""A scikit-learn transformer with the interface of the `sliceline` package."""

from sqlslice.errors import require

require("sklearn", "sklearn")

from sqlslice.estimator.slicefinder import Slicefinder  # noqa: E402

__all__ = ["Slicefinder"]
