"""Checks a user's SQL expression, and finds its type and the columns that it reads."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from sqlslice.errors import DataError, OptionError, option, option_name, suggest
from sqlslice.execution.session import Session, StatementError
from sqlslice.execution.templates import identifier
from sqlslice.features.columns import Column
from sqlslice.options.data import Expression, refuse_unsteady
from sqlslice.tasks.fields import Path, path_sql

_BEYOND_THE_ROW = ("SUBQUERY", "WINDOW", "STAR", "POSITIONAL_REFERENCE", "PARAMETER")


def parse_expression(
    session: Session, relation: str, columns: Mapping[Path, Column], name: str, text: str
) -> Expression:
    """`text` is the value of the option `name`, and no column of the relation has it as its name."""

    def unknown(column: str, reason: str = "") -> DataError:
        advice = suggest(column, (each.name for each in columns.values()))
        return DataError(f"The data has no column {column!r} (named by {option(name)}). {advice}{reason}")

    # The line break ends any comment. The text must parse with and without brackets, so it closes none.
    statement = f"SELECT ({text}\n)"
    trees = [
        json.loads(session.rows("tasks/parse", statement=each)[0][0])
        for each in (statement, f"SELECT {text}")
    ]
    if reason := next((tree["error_message"] for tree in trees if tree["error"]), None):
        raise unknown(text, f" Nor is it a SQL expression: {reason}.")
    refuse_unsteady(name, text)
    nodes = list(_nodes(trees[0]))
    if any(node.get("class") in _BEYOND_THE_ROW for node in nodes):
        raise OptionError(
            f"{option_name(name)} is {text!r}; expected SQL on named columns of each row alone. Compute it "
            f"beforehand, or with {option_name('query')}."
        )
    spellings = {tuple(part.casefold() for part in path): path for path in columns}
    reads: list[list[str]] = []
    sql, unresolved = statement.encode(), []
    references = [node for node in nodes if node.get("class") == "COLUMN_REF"]
    # Columns are quoted as in all other statements, last first so that the earlier offsets hold.
    for node in sorted(references, key=lambda node: -node["query_location"]):
        start, names = node["query_location"], node["column_names"]
        if path := spellings.get(tuple(part.casefold() for part in names)):
            reads.insert(0, list(path))
            if start < len(sql):
                sql = sql[:start] + path_sql(path).encode() + sql[start + node["query_location_length"] :]
        else:
            unresolved.append(".".join(names))
    if not reads:
        raise unknown(unresolved[-1] if len(unresolved) == 1 else text)
    expression = sql.decode().removeprefix("SELECT ")
    sources = list(dict.fromkeys(identifier(path[0]) for path in reads))
    try:
        # A WHERE clause refuses aggregates, and functions that give several rows.
        [sql_type] = session.types(
            "execution/select",
            columns=[expression],
            relation=session.subquery("execution/select", columns=sources, relation=relation),
            condition=f"{expression} IS NULL",
        ).values()
    except StatementError as error:
        if missing := [reference for reference in unresolved if f'"{reference}"' in error.reason]:
            raise unknown(missing[0]) from error
        raise OptionError(
            f"{option_name(name)} is {text!r}; expected a column, or a SQL expression on each row's own "
            f"values. DuckDB says: {error.reason}"
        ) from error
    return Expression(sql=expression, sql_type=sql_type, reads=reads)


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    pending = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending += node.values()
        elif isinstance(node, list):
            pending += node
