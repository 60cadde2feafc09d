"""The Parquet folders that hold a database's rows. Each is written once, and deleted when unlisted."""

import atexit
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlslice.errors import OptionError, SqlsliceError, option, option_name
from sqlslice.execution.session import Session
from sqlslice.spark.reading import as_uri, is_uri, unglobbed
from sqlslice.spark.session import Frame, Spark, attach, is_local, translated

Place = str | os.PathLike[str]
# `Dataset.location`: the `storage`, the Spark `schema`, and `segments`, each a `folder` with its `rows`.
RowLocation = dict[str, Any]


class Storage:
    """A storage is a URI, or the name of a folder beside the database file, so that both can move."""

    def __init__(self, session: Session, lasting: bool) -> None:
        """Unless `lasting`, or without a database file, whatever is written goes when `clear` is called."""
        self._session, self._lasting = session, lasting
        self._watched: set[tuple[str, str]] = set()  # the storage and folder of all that a sweep may delete
        self._scratch: str | None = None

    def choose(self, spark: Spark, given: Place | None) -> str:
        if given is not None:
            if not isinstance(given, str | os.PathLike) or not os.fspath(given):
                raise OptionError(f"{option_name('storage')} is {given!r}; expected a folder or a URI.")
            return as_uri(os.fspath(given)).rstrip("/")
        if not is_local(spark):
            raise OptionError(
                f"The rows need a place that every executor can reach. Pass {option_name('storage')}, a "
                "shared folder or a URI such as 's3a://bucket/audit'."
            )
        if self._file and self._lasting:
            return f"{self._file.name}.spark"
        self._scratch = self._scratch or tempfile.mkdtemp(prefix="sqlslice-")
        return as_uri(self._scratch)

    def write(self, storage: str, frames: Iterable[Frame]) -> str | None:
        """Write a new folder and give its name, or None if there are no frames."""
        folder, written = f"{self._prefix}{uuid.uuid4().hex}", False
        self._watched.add((storage, folder))
        for frame in frames:
            with translated(f"write rows to {self.uri(storage)}"):
                frame.write.mode("append").parquet(self.uri(storage, folder))
            written = True
        return folder if written else None

    def read(self, spark: Spark, storage: str, folders: Iterable[str], schema: Any) -> Frame:
        paths = [unglobbed(self.uri(storage, folder)) for folder in folders]
        advice = f"Restore that folder, or load the data again with {option('replace', True)}."
        with translated(f"open the stored rows in {self.uri(storage)}", advice):
            frame = spark.read.schema(schema).parquet(*paths) if paths else spark.createDataFrame([], schema)
            frame.schema  # noqa: B018  Spark Connect looks for the files only now.
        return frame

    def uri(self, storage: str, folder: str = "") -> str:
        root = storage if is_uri(storage) or not self._file else as_uri(str(self._file.parent / storage))
        return f"{root}/{folder}".rstrip("/")

    def watch(self, location: RowLocation | None) -> None:
        """Let the next sweep delete these folders, if by then they are no longer listed."""
        self._watched |= _folders(location)

    def watch_all(self, storage: str) -> None:
        """Also the folders that a killed process left behind, as far as this machine can list them."""
        if (uri := self.uri(storage)).startswith("file:"):
            folders = Path(uri.removeprefix("file:")).glob(f"{self._prefix}*")
            self._watched |= {(storage, folder.name) for folder in folders}

    @property
    def watching(self) -> bool:
        return bool(self._watched)

    def sweep(self, committed: RowLocation | None) -> None:
        """Delete the watched folders that the database does not list."""
        for storage, folder in self._watched - _folders(committed):
            # A copy of a database lists the original's folders, and must leave them alone.
            if re.fullmatch(self._prefix + "[0-9a-f]{32}", folder):
                _delete(self.uri(storage, folder))
        self._watched = self._watched & _folders(committed) if self._transient else set()

    def clear(self) -> None:
        """Delete the rows of a database that has no file. This happens at the latest when Python exits."""
        atexit.unregister(self.clear)
        if self._watched and self._transient:
            self.sweep(None)
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    @cached_property
    def _file(self) -> Path | None:
        return self._session.file()

    @cached_property
    def _transient(self) -> bool:
        if self._file and self._lasting:
            return False
        atexit.register(self.clear)
        return True

    @cached_property
    def _prefix(self) -> str:
        """Marks the folders that this schema of this database file wrote."""
        schema = self._session.schema.rpartition('"."')[2].casefold()
        owner = uuid.uuid4() if self._transient else uuid.uuid5(uuid.NAMESPACE_URL, f"{self._file}/{schema}")
        return f"sqlslice-{owner.hex[:12]}-"


def _folders(location: RowLocation | None) -> set[tuple[str, str]]:
    return (
        {(location["storage"], segment["folder"]) for segment in location["segments"]} if location else set()
    )


def _delete(uri: str) -> None:
    """What cannot be deleted stays behind unlisted, which does no harm."""
    if uri.startswith("file:") and (path := Path(uri.removeprefix("file:"))).parent.exists():
        shutil.rmtree(path, ignore_errors=True)
        return
    # Spark has no call that deletes, but it can reach the folder and empty it.
    with suppress(SqlsliceError), translated("empty a folder"):
        attach().range(0, numPartitions=1).write.mode("overwrite").parquet(uri)
