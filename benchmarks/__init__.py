"""Benchmark commands: run each as `python -m benchmarks.NAME --help`."""
