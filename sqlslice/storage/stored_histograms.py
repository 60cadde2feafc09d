"""The table `histograms`: the bins around the listed slices as first read, and then each change."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array
from sqlslice.backends.requests import Axis, RegionSums
from sqlslice.execution.session import Session
from sqlslice.learning.histograms import SliceHistograms
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums
from sqlslice.storage.tables import read_sums, read_table, sums_table, write_table


def describe_histograms(histograms: SliceHistograms | None) -> dict[str, Any] | None:
    """What `read_histograms` needs beside the table."""
    if histograms is None:
        return None
    fields = {name: getattr(histograms, name) for name in ("slices", "axes", "groups")}
    return fields | {
        "clip": histograms.summands.clip,
        "totals": histograms.now.totals.array,
        "names": histograms.then.names,
    }


def write_histograms(session: Session, histograms: SliceHistograms | None, renumbered: bool) -> None:
    if histograms is None:
        if renumbered:
            session.run("storage/drop_histograms")
        return
    changes, is_new = histograms.unsaved, histograms.unsaved is None
    if changes is None:
        moved = Sums(histograms.then.names, histograms.now.bins.array - histograms.then.array)
        changes = [(histograms.then, np.zeros_like(histograms.changed)), (moved, histograms.changed)]
    if changes:
        write_table(
            session, "histograms", pa.concat_tables(_filled(*change) for change in changes), replace=is_new
        )
    histograms.unsaved = []


def read_histograms(
    session: Session, fields: dict[str, Any] | None, summands: Summands
) -> SliceHistograms | None:
    if fields is None:
        return None
    axes, groups = (list(map(Axis._make, fields[name])) for name in ("axes", "groups"))
    clipped = replace(summands, clip=tuple(fields["clip"]))
    histograms = SliceHistograms(clipped, list(map(tuple, fields["slices"])), axes, groups, unsaved=[])
    rows, names = read_table(session, "histograms"), tuple(fields["names"])
    bins, changed, sums = rows["bin"].to_numpy(), rows["changed"].to_numpy(), read_sums(rows, names)
    count = sum(axis.bins for _, own in histograms.regions for axis in own)
    histograms.then = sums[changed == 0].summed_by(bins[changed == 0], count)
    histograms.now = RegionSums(
        Sums(summands.exact_names, np.array(fields["totals"])), sums.summed_by(bins, count)
    )
    histograms.changed = np.bincount(bins, changed, count).astype(np.int64)
    return histograms


def _filled(bins: Sums, changed: Array) -> pa.Table:
    filled = np.flatnonzero(bins.size | changed)
    return sums_table({"bin": filled.astype(np.int32), "changed": changed[filled]}, bins[filled])
