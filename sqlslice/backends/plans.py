"""Chooses the plan that runs a request."""

from typing import Any

from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.bitmaps import CountBits
from sqlslice.backends.bundles import GroupBundles
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.cubes import GroupCells
from sqlslice.backends.histograms import GroupBins
from sqlslice.backends.patterns import SLICES_PER_PATTERN, GroupPatterns
from sqlslice.backends.requests import (
    BundlesRequest,
    CubesRequest,
    HistogramsRequest,
    Request,
    SlicesRequest,
    TotalsRequest,
)
from sqlslice.backends.totals import SumAll


def plan_for(request: Request) -> Plan[Any]:
    match request:
        case TotalsRequest():
            return SumAll(request)
        case CubesRequest():
            return GroupCells(request)
        case BundlesRequest():
            return GroupBundles(request)
        case HistogramsRequest():
            return GroupBins(request)
        case SlicesRequest():
            # Counting bits bounds a block's errors, which says nothing of rows with different masses.
            few = len(request.slices) <= SLICES_PER_PATTERN and not request.side
            exact = request.exact or request.merged or few or request.summands.measure.mass
            return GroupPatterns(request) if exact else CountBits(request)


def run_on_chunk(chunk: Binned, context: ExecutionContext, request: Request) -> Any:
    return plan_for(request).partial(chunk, context)
