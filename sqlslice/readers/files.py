"""Finds the files behind a path, a glob or a folder, and reads them as one table."""

import glob
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from sqlslice import progress
from sqlslice.errors import DataError
from sqlslice.readers.source import COMPRESSIONS, DATABASE_SUFFIXES, Request, Source

_FORMATS = {
    "Parquet": (".parquet", ".pq", ".parq"),
    "CSV": (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat"),
    "JSON Lines": (".jsonl", ".ndjson", ".json"),
    "Excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "duckdb": DATABASE_SUFFIXES,
}
_FORMAT_OF = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes}
_NO_PARTITION = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")


@dataclass(frozen=True)
class Files:
    name: str
    format: str
    paths: list[Path]
    root: Path  # only the folders below it can be partitions

    def partitions(self, columns: Iterable[str]) -> dict[str, list[str | None]]:
        """Each file's value of the `key=value` folders. A column of the files wins over a folder."""
        found = [
            {
                unquote(key): unquote(value)
                for key, sign, value in (part.partition("=") for part in folders)
                if key and sign
            }
            for folders in (path.parts[len(self.root.parts) : -1] for path in self.paths)
        ]
        taken = set(map(str.casefold, columns))
        return {
            key: [None if (value := own.get(key)) in _NO_PARTITION else value for own in found]
            for key in dict.fromkeys(key for own in found for key in own)
            if key.casefold() not in taken
        }


def find_files(location: str, database: bool = False) -> Files:
    """With `database`, a file of no known format is taken for a DuckDB file."""
    if "://" in location or not location:
        what = f"a {location.split('://')[0]}:// URL" if location else "an empty path"
        raise DataError(f"The data is {what}; expected a local file or a postgresql:// URL.")
    try:
        root, paths = _expand(Path(location).expanduser())
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(
            f"{location[:200]!r} is not a usable path; expected a file, folder or glob."
        ) from error
    if not paths:
        raise DataError(
            f"There is no data file at {location}: it does not exist or holds none. Check the path."
        )
    formats = {_format(path) or ("duckdb" if database else None): path for path in paths}
    if None in formats:
        known = ", ".join(_FORMAT_OF)
        raise DataError(
            f"{formats[None]} has an unknown extension; expected one of {known}. Rename or convert it."
        )
    if len(formats) > 1 or ("duckdb" in formats and len(paths) > 1):
        first, second = (list(formats.values()) if len(formats) > 1 else paths)[:2]
        raise DataError(
            f"{location} covers {first} and {second}, which do not make one table. Use a narrower glob."
        )
    return Files(location, str(next(iter(formats))), paths, root)


def _expand(path: Path) -> tuple[Path, list[Path]]:
    if path.is_file():
        return path.parent, [path]
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    pattern = "**/*" if root == path else str(path.relative_to(root))
    matches = [root / match for match in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    if root == path:  # Spark and others keep their own records in names such as _SUCCESS
        matches = [match for match in matches if _format(match) and not _is_bookkeeping(match, root)]
    return root, sorted({match for match in matches if match.is_file()})


def _is_bookkeeping(path: Path, root: Path) -> bool:
    return any(part.startswith("_") and "=" not in part for part in path.relative_to(root).parts)


def _format(path: Path) -> str | None:
    if path.suffix.lower() in COMPRESSIONS:
        inner = _FORMAT_OF.get(Path(path.stem).suffix.lower())
        return inner if inner in ("CSV", "JSON Lines") else None
    return _FORMAT_OF.get(path.suffix.lower())


def read_files(request: Request, files: Files, careful: bool = False) -> Source:
    """Only the format's own reader is imported. `careful` checks CSV files line by line."""
    progress.report(f"Reading {files.name}")
    if files.format == "Parquet":
        from sqlslice.readers.parquet import read_parquet, read_schema

        schemas = [read_schema(request, path) for path in files.paths]
        _check_alike(files.paths, [list(schema) for schema in schemas])
        return read_parquet(request, files.name, files.paths, schemas, files.partitions(schemas[0]))
    if files.format == "CSV":
        from sqlslice.readers.delimited import read_delimited

        return _combine(request, files, [read_delimited(request, path, careful) for path in files.paths])
    if files.format == "Excel":
        from sqlslice.readers.excel import read_excel

        return _combine(request, files, [read_excel(request, path) for path in files.paths])
    from sqlslice.readers.json_lines import read_json

    return _combine(request, files, [read_json(request, path) for path in files.paths])


def _combine(request: Request, files: Files, sources: Sequence[Source]) -> Source:
    """The files' rows one after the other, so that a column's type is decided on all of them."""
    first = sources[0]
    partitions = files.partitions(first.types)
    if len(sources) == 1 and not partitions:
        return first
    if files.format != "JSON Lines":  # which may leave out a key that has no value
        _check_alike(files.paths, [list(source.types) for source in sources])
    union = request.subquery("readers/union", sources=sources, partitions=partitions)
    types = request.session.types("execution/select", relation=union)
    untyped = {column.casefold() for source in sources for column in (*source.untyped, *partitions)}
    return replace(
        first,
        name=files.name,
        relation=union,
        types=types,
        parsed_as=None,
        is_clean=None,
        untyped=[name for name, kind in types.items() if name.casefold() in untyped and kind == "VARCHAR"],
        locate=lambda value: next(
            (f"{line} of {source.name}" for source in sources if (line := source.locate(value))), None
        ),
    )


def _check_alike(paths: Sequence[Path], columns: Sequence[Sequence[str]]) -> None:
    expected = set(map(str.casefold, columns[0]))
    for path, names in zip(paths, columns, strict=True):
        if odd := sorted(expected ^ set(map(str.casefold, names))):
            raise DataError(
                f"{paths[0]} and {path} have different columns: only one of them has "
                f"{', '.join(map(repr, odd[:5]))}. Give them the same columns, or use a narrower glob."
            )
