"""Runs requests for sums on rows, one chunk after another. Nothing here knows of the search."""
