"""What is summed for a slice, and what the sums say: score, bounds and significance."""
