"""Buys the rows that slices lack from priced sources, at the least cost."""

from sqlslice.tailoring.acquisition import Preview, acquire, preview, purchases, simulate
from sqlslice.tailoring.ledger import Purchase
from sqlslice.tailoring.source import Source
from sqlslice.tailoring.strategies import STRATEGIES

__all__ = ["STRATEGIES", "Preview", "Purchase", "Source", "acquire", "preview", "purchases", "simulate"]
