"""Features, their bins and the predicates on them."""
