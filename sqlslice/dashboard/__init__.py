"""The loop's four steps in a browser, or the slices and history of any sqlslice database."""

from sqlslice.errors import require

for _package in ("dash", "waitress"):
    require(_package, "dashboard")

from sqlslice.dashboard.server import Dashboard  # noqa: E402

__all__ = ["Dashboard"]
