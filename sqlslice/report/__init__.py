"""One HTML file that shows the findings of a search or an audit. It needs the extra `report`."""

from sqlslice.report.page import write_audit, write_report

__all__ = ["write_audit", "write_report"]
