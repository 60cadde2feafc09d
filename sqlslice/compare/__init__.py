"""Measures listed slices elsewhere: in another run, in another period or on other data."""

from sqlslice.compare.check import Check, check_slices
from sqlslice.compare.diff import diff_runs, trace_slices
from sqlslice.compare.trend import trend

__all__ = ["Check", "check_slices", "diff_runs", "trace_slices", "trend"]
