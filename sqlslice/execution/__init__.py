"""Connections, and the one place that runs SQL."""
