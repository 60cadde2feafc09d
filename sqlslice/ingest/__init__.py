"""From typed rows to their errors and their features."""
