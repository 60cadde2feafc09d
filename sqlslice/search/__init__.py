"""The level-wise search: scores and bounds, candidates, stored sums, and the two lists."""
