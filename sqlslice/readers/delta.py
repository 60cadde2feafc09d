"""Reads the current version of a Delta table."""

from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from sqlslice.errors import require
from sqlslice.readers.addresses import call_server
from sqlslice.readers.listing import Listing
from sqlslice.readers.source import RawRows, ReadRequest


def read_delta(request: ReadRequest, listing: Listing) -> RawRows:
    deltalake = require("deltalake", "delta")

    def read() -> RawRows:
        # A remote table's log is downloaded first, and tells which of the data files are current.
        folder = request.scratch_folder() if listing.system else Path(listing.root)
        data = {name for name in listing.paths if name.endswith(".parquet") and "_delta_log/" not in name}
        listing.fetch(listing.paths.keys() - data, folder)
        table = deltalake.DeltaTable(folder)
        current = {unquote(uri).rpartition("/")[2] for uri in table.file_uris()}
        listing.fetch([name for name in data if name.rpartition("/")[2] in current], folder)
        return request.copy(listing.name, pa.RecordBatchReader.from_stream(table.scan()))

    return call_server(listing.address, "Check that it is a complete Delta table.", read)
