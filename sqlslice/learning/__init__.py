"""Chooses predicates from the errors, and says how sure the slices that are made of them are."""
