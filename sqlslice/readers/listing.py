"""Lists the files behind a path, a glob or a folder, on this machine or behind a URL."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sqlslice import progress
from sqlslice.errors import DataError, require
from sqlslice.readers.addresses import call_server, is_remote, without_password

_SCHEMES = "s3://, gs://, abfs://, https:// or postgresql://"
_ADVICE = "Check the address and your credentials."
_CLIENTS = {"s": "s3fs", "g": "gcsfs", "a": "adlfs", "h": "aiohttp"}  # by the scheme's first letter
_TABLE_MARKERS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/[v0-9]*.metadata.json"}


@dataclass
class Listing:
    address: str
    root: str  # only the folders below it can be partitions
    paths: dict[str, str]  # each file's full path, by its name below the root
    skipped: list[str]  # the names of bookkeeping files, and second names of the same file
    system: Any = None  # the fsspec file system of a URL
    is_delta: bool = False
    is_file: bool = False

    @property
    def name(self) -> str:
        return without_password(self.address)

    def shown(self, name: str) -> str:
        root = self.system.unstrip_protocol(self.root) if self.system else self.root
        return self.name if self.is_file else f"{without_password(root)}/{name}"

    def fetch(self, names: Iterable[str], folder: Path) -> list[Path]:
        """Local paths of these files. Remote ones, being read more than once, are downloaded to `folder`."""
        if self.system is None:
            return [Path(self.paths[name]) for name in names]

        def download(name: str) -> Path:
            (path := folder.joinpath(*name.replace("..", "__").split("/"))).parent.mkdir(0o700, True, True)
            call_server(self.address, _ADVICE, self.system.get_file, self.paths[name], str(path))
            return path

        progress.report(f"Downloading {self.name}")
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(download, names))


def list_files(address: str) -> Listing:
    if is_remote(address):
        return call_server(address, _ADVICE, _list_remote, address)
    local = unquote(re.sub("^file:/+(localhost/)?", "/", address)) if address[:6] == "file:/" else address
    if "://" in local or "\0" in local or not local:
        what = f"a {local.partition(':')[0]}:// URL" if "://" in local else "no usable path"
        raise DataError(f"The data is {what}; expected a path or a URL with {_SCHEMES}.")
    path = Path(os.path.abspath(os.path.expanduser(local))).as_posix()  # noqa: PTH100, PTH111
    return _list(address, None, path, os.path.isfile(path))  # noqa: PTH113


def find_table(pattern: str, matches: Callable[[str], Iterable[str]]) -> tuple[str, str] | None:
    """The format and folder of a Delta, Hudi or Iceberg table that a glob pattern reaches into."""
    for folder in _ancestors(pattern):
        for kind, marker in _TABLE_MARKERS.items():
            for path in matches(f"{folder}/{marker}"):
                return kind, path.rstrip("/").rsplit("/", marker.count("/") + 1)[0]
    return None


def _list_remote(address: str) -> Listing:
    scheme, _, rest = address.partition("://")
    require(_CLIENTS[scheme[0].lower()], "remote")
    is_web, is_signed = scheme.lower().startswith("http"), "?" in rest
    if not is_web and without_password(address) != address:
        raise ValueError("credentials belong in the environment, as only https:// takes them in a URL")
    # Escaping a signed URL anew would break its signature.
    options = {"encoded": True} if is_web and is_signed else {}
    system, path = require("fsspec", "remote").url_to_fs(f"{scheme.lower()}://{rest}", **options)
    system.invalidate_cache()
    if not is_web:
        return _list(address, system, path.rstrip("/"), system.isfile(path))
    is_file = is_signed or "*" not in path
    if is_file and not is_signed and not re.search(r"\.\w+$", path):  # a folder gives its index page
        is_file = system.info(path).get("mimetype") != "text/html"
    return _list(address, system, path if is_file else path.rstrip("/"), is_file)


def _list(address: str, system: Any, path: str, is_file: bool) -> Listing:
    if is_file:
        root, _, name = (without_password(path) if "://" in path else path).rpartition("/")
        return Listing(address, root, {name or "data": path}, [], system, is_file=True)
    root = next(up for up in _ancestors(path) if not glob.has_magic(up) or (system or os.path).isdir(up))
    pattern, matches = glob.escape(root) + path[len(root) :], partial(_matches, system)
    found = matches(f"{pattern}/**") | (matches(pattern) if root != path else {})
    decoded = unquote if "://" in root else str
    paths = {decoded(each[len(root) + 1 :]): each for each in sorted(found) if found[each] and each != root}
    if table := find_table(f"{pattern}/**", matches):
        if table == ("Delta", path):
            return Listing(address, root, paths, [], system, is_delta=True)
        advice = "Give that folder itself" if table[0] == "Delta" else "Export its current rows to Parquet"
        what = f"the {table[0]} table {without_password(table[1])}, which also hold deleted rows"
        raise DataError(f"{without_password(address)} has files of {what}. {advice}.")
    asked = [part for part in path[len(root) :].split("/") if part.startswith(("_", "."))]
    unique: dict[str, str] = {}
    for name, each in paths.items():
        # Spark and others keep their own records in names such as _SUCCESS and _temporary.
        hidden = [part for part in name.split("/") if re.match(r"[.]|~\$|_[^=]*$", part)]
        if all(any(fnmatch(part, wanted) for wanted in asked) for part in hidden):
            unique.setdefault(each if system else os.path.realpath(each), name)
    kept = {name: paths.pop(name) for name in unique.values()}
    return Listing(address, root, kept, list(paths), system)


def _matches(system: Any, pattern: str) -> dict[str, bool]:
    """The matching paths, and whether each is a file. A closed folder counts as one, so that it fails."""
    if system is None:
        found = map(Path, glob.glob(pattern, recursive=True, include_hidden=True))  # noqa: PTH207
        return {path.as_posix(): not (os.access(path, os.R_OK) and path.is_dir()) for path in found}
    try:
        entries = system.glob(pattern, detail=True).items()
    except PermissionError:
        if pattern.endswith(tuple(_TABLE_MARKERS.values())):  # folders above the data may be closed
            return {}
        raise
    # A web server's index also links to its own sort orders.
    return {path: info["type"] == "file" for path, info in entries if not re.search(r"/$|/\?", path)}


def _ancestors(path: str) -> Iterator[str]:
    """The path and each folder above it, up to the host or bucket."""
    yield path
    while "/" in path.rpartition("://")[2]:
        yield (path := path.rpartition("/")[0])
