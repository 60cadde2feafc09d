"""Measures listed slices elsewhere: in another run, or on other data."""

Check = check_slices = diff_runs = None
