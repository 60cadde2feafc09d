"""Reads the files of a listing as one table."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

from sqlslice import progress
from sqlslice.errors import DataError, counted
from sqlslice.readers.listing import Listing
from sqlslice.readers.source import DATABASE_SUFFIXES, File, RawRows, ReadRequest, reading

_FORMATS = {
    "Parquet": (".parquet", ".pq", ".parq"),
    "CSV": (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat"),
    "JSON Lines": (".jsonl", ".ndjson", ".json"),
    "Excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "DuckDB": DATABASE_SUFFIXES,
}
_FORMAT_OF = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes}
_CODECS = {".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2", ".snappy": None}
_READERS = {"Parquet": "parquet", "CSV": "delimited", "JSON Lines": "json_lines", "Excel": "excel"}
_ABOUT_THE_DATA = re.compile(r"(manifest(\.json)?|readme(\.txt)?|license(\.txt)?)$", re.IGNORECASE)
_OTHER_FORMATS = re.compile(rb"ORC[\0-\x08\n-\x1f]|Obj\x01|PK\x03")  # ORC, Avro and zip
_NO_PARTITION = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


def find_files(request: ReadRequest, listing: Listing) -> list[File]:
    """The data files, which are local and of one format. A note names all the others."""
    keys = [key for key in listing.paths if listing.is_file or _may_be_data(key)]
    paths = listing.fetch(keys, request.scratch_folder() if listing.system else Path())
    files = [file for pair in zip(keys, paths, strict=True) if (file := _identify(request, listing, *pair))]
    if certain := {file.format for file in files if _extension(file.key) or file.format == "Parquet"}:
        files = [file for file in files if file.format in certain]  # other text may be about the data
    unread = sorted(listing.paths.keys() - {file.key for file in files})
    skipped = [*unread, *sorted(listing.skipped, key=lambda name: name.endswith(".crc"))]
    passed = ", ".join(skipped[:20]) + (", …" if skipped[20:] else "")
    if not files:
        found = f"it has only {passed}" if skipped else "it does not exist or holds none"
        raise DataError(f"There is no data file at {listing.name}: {found}. Check the path.")
    seen: dict[str, File] = {}
    for file in files:
        # The files have one format, only one is a database, and none is the compressed copy of another.
        other = seen.setdefault("" if file.format == "DuckDB" else _unpacked(file.key), file)
        if other is not file or (other := files[0]).format != file.format:
            raise DataError(f"{other} and {file} do not make one table. Use a narrower glob.")
    if skipped:
        what = f"{counted(len(skipped), 'file')} in {listing.name}"
        request.notes.append(f"Passed over {what} as empty, hidden, no data or a second link: {passed}.")
    return files


def _unpacked(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in _CODECS else name


def _extension(name: str) -> str:
    """The extension that tells the format. The `.c000` or `.001` of a part is none."""
    suffix = Path(_unpacked(name)).suffix.lower()
    return suffix if re.fullmatch(r"\.[a-z]+\d?", suffix) else ""


def _may_be_data(name: str) -> bool:
    return _extension(name) in ("", *_FORMAT_OF) and not _ABOUT_THE_DATA.search(name)


def _identify(request: ReadRequest, listing: Listing, key: str, path: Path) -> File | None:
    """The extension gives the format, and without one the first bytes do. None for an empty part."""
    file = File(listing.shown(key), key, path, _FORMAT_OF.get(_extension(key)))
    if file.format == "DuckDB" or (request.options.selection and not file.format):
        return replace(file, format="DuckDB")  # opening a database in use would drop its lock
    with reading(file.name, "Check that it is a complete file."), file.open() as raw:
        if raw.read(4) == b"PAR1":  # a codec in its name is that of its pages
            is_part = not listing.is_file and path.stat().st_size < 4096
            is_empty = is_part and not import_module("pyarrow.parquet").read_metadata(path).num_columns
            return None if is_empty else replace(file, format="Parquet")
        with (file := replace(file, codec=_CODECS.get(Path(key).suffix.lower()))).open() as stream:
            head = stream.read(4096).removeprefix(b"\xef\xbb\xbf").strip()
    if not _extension(key) and not _OTHER_FORMATS.match(head):
        file = replace(file, format="JSON Lines" if head[:1] in (b"{", b"[") else "CSV")
    if file.format is None:
        raise DataError(f"{file} has an unknown extension; expected one of {', '.join(_FORMAT_OF)}.")
    return file if listing.is_file or head not in (b"", b"[]") else None


def read_files(request: ReadRequest, name: str, files: Sequence[File]) -> RawRows:
    """The files' rows in turn, so that a column's type is decided on all of them."""
    progress.report(f"Reading {name}")
    reader = import_module(f"sqlslice.readers.{_READERS[str(files[0].format)]}")  # only when it is needed
    if files[0].format == "Parquet":
        return reader.read_parquet(request, name, files)
    sources: list[RawRows] = [reader.read_file(request, file) for file in files]
    partitions = partitions_of(files, sources[0].types)
    if len(sources) == 1 and not partitions:
        return sources[0]
    if files[0].format != "JSON Lines":  # which may leave out a key that has no value
        check_alike(files, [source.types for source in sources])
    union = request.session.subquery("readers/union", sources=sources, partitions=partitions)
    types = request.session.types("execution/select", relation=union)
    texts = {column.casefold() for source in sources for column in (*source.untyped, *partitions)}
    untyped = [column for column, kind in types.items() if column.casefold() in texts and kind == "VARCHAR"]
    whole = replace(sources[0], name=name, relation=union, types=types, untyped=untyped, parsed_as=None)
    whole.locate = lambda value: next((f"{at} of {s.name}" for s in sources if (at := s.locate(value))), None)
    return whole


def partitions_of(files: Sequence[File], columns: Iterable[str]) -> dict[str, list[str | None]]:
    """Each file's value of the `key=value` folders. A column of the files wins over a folder."""
    pairs = (re.findall(r"([^/=]+)=([^/]*)/", file.key) for file in files)
    found = [{unquote(key): unquote(value) for key, value in own} for own in pairs]
    taken = set(map(str.casefold, columns))
    return {
        key: [None if (value := own.get(key)) in _NO_PARTITION else value for own in found]
        for key in dict.fromkeys(key for own in found for key in own)
        if key.casefold() not in taken
    }


def check_alike(files: Sequence[File], columns: Sequence[Iterable[str]]) -> None:
    expected = set(map(str.casefold, columns[0]))
    for file, names in zip(files, columns, strict=True):
        if odd := sorted(expected ^ set(map(str.casefold, names))):
            raise DataError(
                f"{files[0]} and {file} have different columns: only one of them has "
                f"{', '.join(map(repr, odd[:5]))}. Give them the same columns, or use a narrower glob."
            )
