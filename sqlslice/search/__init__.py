"""The level-wise search over a list of predicates: candidates, cached sums, and the two rankings."""
