"""Names of columns: their words, and which of the data's columns the options name."""

import dataclasses
import re
from collections.abc import Collection, Mapping
from typing import Any

from sqlslice.errors import DataError, OptionError, option, suggest
from sqlslice.execution.session import Session
from sqlslice.features.columns import Column
from sqlslice.options import ERROR_SOURCES, DataOptions
from sqlslice.options.data import Expression
from sqlslice.tasks.expressions import parse_expression
from sqlslice.tasks.fields import columns_and_fields, path_sql

_LISTS = ("features", "ignore", "categorical")
_MAPPINGS = ("bins", "binning", "borders")


def words_of(name: str) -> list[str]:
    """The words and numbers in a name such as `p_Fraud` or `modelScore2`, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def has_word(name: str, words: re.Pattern[str]) -> bool:
    return any(map(words.fullmatch, words_of(name)))


def find_column(name: object, columns: Collection[str], purpose: str) -> str:
    """The data's own spelling of a column."""
    if str(name) in columns:
        return str(name)
    spellings = {column.casefold(): column for column in columns}
    if str(name).casefold() not in spellings:
        raise DataError(
            f"The data has no column {name!r} ({purpose}). {suggest(str(name), spellings.values())}"
        )
    return spellings[str(name).casefold()]


def respell(options: DataOptions, session: Session, relation: str, types: Mapping[str, str]) -> DataOptions:
    """The options with columns as the data spells them, and with their expressions resolved."""
    columns = columns_and_fields(types)
    paths = {column.name: path for path, column in columns.items()}
    known = {name.casefold() for name in paths}
    expressions: dict[str, Expression] = {}

    def find(name: str, text: object) -> str:
        return find_column(text, types if name in ("id", "time") else paths, f"named by {option(name)}")

    def resolve(name: str, text: str) -> str:
        if text.casefold() not in known:
            expressions[text] = parse_expression(session, relation, columns, name, text)
        elif len(path := paths[text := find(name, text)]) > 1:
            expressions[text] = {
                "sql": path_sql(path),
                "sql_type": columns[path].sql_type,
                "reads": [[*path]],
            }
        return text

    given: dict[str, Any] = vars(options)
    changes: dict[str, Any] = {}
    for name in ERROR_SOURCES:
        texts = options.texts(name)
        if name in ("prediction", "baseline") and len(texts) == 1 and texts[0].casefold() not in known:
            texts = _listed_columns(texts[0])
        if texts := [resolve(name, text) for text in texts]:
            changes[name] = texts if len(texts) > 1 else texts[0]
    changes |= {
        name: find(name, given[name]) for name in ("id", "group", "time") if isinstance(given[name], str)
    }
    if "group" in changes and (group := columns[paths[changes["group"]]]).family is None:
        raise OptionError(
            f"{option('group', group.name)} is of type {group.sql_type}; expected a column or field of "
            "single values, such as a user's id."
        )
    if "time" in changes and not (kind := types[changes["time"]]).startswith(("DATE", "TIMESTAMP")):
        raise OptionError(
            f"{option('time', options.time)} is of type {kind}; expected a date or timestamp column."
        )
    for name in (*_LISTS, "id"):
        if isinstance(given[name], list):
            changes[name] = [find(name, text) for text in given[name]]
    for name in _MAPPINGS:
        if isinstance(given[name], Mapping):
            changes[name] = {find(name, text): value for text, value in given[name].items()}
    respelled = dataclasses.replace(options, **changes, expressions=expressions)
    # Rows may well be weighted by their label.
    distinct = [name for name in (*ERROR_SOURCES, "id") if name != "weight" and given[name] is not None]
    if len(set(texts := respelled.texts(*distinct))) < len(texts):
        names = ", ".join(map(option, distinct))
        raise OptionError(f"One column is named twice in {texts}; expected different ones in {names}.")
    return respelled


def likely_columns(options: DataOptions) -> list[str]:
    """The texts that may be columns, by which readers find the header before options are respelled."""
    listed = [item for text in options.texts("prediction", "baseline") for item in _listed_columns(text)]
    return list(dict.fromkeys([*options.roles, *listed]))


def _listed_columns(text: str) -> list[str]:
    """The items of `p_0,p_1,p_2`. Between brackets or quotes, commas belong to one expression."""
    return [text] if set(text) & set("(['") else [item.strip() for item in text.split(",")]


def columns_of(options: DataOptions, types: Mapping[str, str], name: str) -> list[Column]:
    """The values that one of the respelled options gives."""
    return [
        Column(text, found["sql_type"], found["sql"], found["reads"][0][0])
        if (found := options.expression(text))
        else Column(text, types[text])
        for text in options.texts(name)
    ]
