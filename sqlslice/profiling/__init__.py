"""Profiles the values of columns, and fits bins to them."""
