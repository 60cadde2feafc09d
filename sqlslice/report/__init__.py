"""One HTML file that shows a search's findings. It needs the extra `report`."""

from sqlslice.report.page import write_report

__all__ = ["write_report"]
