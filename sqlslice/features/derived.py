"""Features that are derived from a column: calendar parts, the length of text, and hashes of groups."""

import re

from sqlslice.features.columns import Column
from sqlslice.features.feature import Feature

GROUP_HASHES = 4096
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# For each part, DuckDB's function and the values that it gives. The time 24:00:00 has the hour 24.
_PARTS = {
    "weekday": ("isodow", range(1, 8)),
    "hour": ("hour", range(25)),
    "month": ("month", range(1, 13)),
    "day": ("day", range(1, 32)),
}
_IDENTIFIER = re.compile(r"(?:^|[^a-zA-Z])(?i:(u?u?id|key)|nbr|no|nr|number)$|[a-z](I[dD]|Key)$")
# A column such as `week_number` has fewer values than this, and one such as `patient_nbr` more.
_FEW_NUMBERS = 100


def calendar_parts(column: Column) -> list[Feature]:
    skipped = {"DATE": ["hour"], "TIME": ["weekday", "month", "day"]}.get(column.sql_type, [])
    return [
        Feature(
            _derived(column, part, f"{function}({_in_utc(column)})"), "value", list(values), use="learning"
        )
        for part, (function, values) in _PARTS.items()
        if part not in skipped
    ]


def calendar_part(feature: Feature) -> str | None:
    part = feature.name.partition("(")[0]
    return part if feature.use == "learning" and part in _PARTS else None


def is_in_utc(feature: Feature) -> bool:
    return calendar_part(feature) is not None and "epoch_us(" in feature.column.sql


def text_length(column: Column) -> Column:
    return _derived(column, "length", f"length({column.sql})")


def group_hashes(column: Column) -> Feature:
    """Rows of one value, or for timestamps of one day, share a code. A few groups share theirs by chance."""
    value = f"CAST({_in_utc(column)} AS DATE)" if column.sql_type.startswith("TIMESTAMP") else column.sql
    sql = f"CASE WHEN {column.sql} IS NOT NULL THEN (hash({value}) % {GROUP_HASHES})::BIGINT END"
    return hash_feature(_derived(column, "hash", sql))


def hash_feature(hashes: Column) -> Feature:
    return Feature(hashes, "value", list(range(GROUP_HASHES)), use="grouping")


def grouped_column(feature: Feature) -> str:
    """The name of the column whose values a feature's codes tell apart."""
    return feature.name.removeprefix("hash(")[:-1] if feature.use == "grouping" else feature.name


def names_an_identifier(name: str, values: int) -> bool:
    """Whether a column of whole numbers with so many values is, by its name, without an order."""
    found = _IDENTIFIER.search(name)
    return found is not None and (any(found.groups()) or values > _FEW_NUMBERS)


def _in_utc(column: Column) -> str:
    """The same in every session's time zone."""
    return f"make_timestamp(epoch_us({column.sql}))" if column.sql_type.endswith("ZONE") else column.sql


def _derived(column: Column, function: str, sql: str) -> Column:
    return Column(f"{function}({column.name})", "BIGINT", sql, column.source)
