"""Checks SQL conditions against the stored columns, without reading a row."""

from collections.abc import Mapping, Sequence

import duckdb

from sqlslice.errors import OptionError, option_name
from sqlslice.execution.session import Session, StatementError, translated
from sqlslice.tasks.expressions import parse_expression
from sqlslice.tasks.fields import columns_and_fields


def no_rows(session: Session, types: Mapping[str, str]) -> str:
    """An empty relation with these columns."""
    return session.subquery("execution/no_rows", types=types)


def checked_condition(session: Session, name: str, condition: object, types: Mapping[str, str]) -> str:
    """The value of the option `name` in brackets, if it is true or false for a row of these types."""
    problem = f"{option_name(name)} is {condition!r}; expected a SQL condition on the data's columns"
    if not isinstance(condition, str):
        raise OptionError(f"{problem}.")
    try:
        with translated("parse"):
            duckdb.SQLExpression(condition)  # so that no bracket or semicolon in it ends ours
        # The line break ends any comment in the condition.
        kinds = session.types(
            "execution/select", relation=no_rows(session, types), columns=[f"({condition}\n)"]
        )
    except StatementError as error:
        raise OptionError(f"{problem}. DuckDB says: {error.reason}") from error
    if list(kinds.values()) != ["BOOLEAN"]:
        raise OptionError(f'{problem}, such as "store = 17", that is true or false.')
    return f"({condition}\n)"


def quoted_condition(session: Session, name: str, condition: object, types: Mapping[str, str]) -> str:
    """The condition with its columns quoted, if it reads nothing but each row's own values."""
    checked_condition(session, name, condition, types)
    columns = columns_and_fields(types)
    sql = parse_expression(session, no_rows(session, types), columns, name, str(condition))["sql"]
    # The line break is only needed after a comment.
    return sql if "--" in sql else sql[1:-2]


def fitting(session: Session, conditions: Sequence[str], types: Mapping[str, str]) -> list[str]:
    """Those that columns of these types can be tested by. The others stem from data that was replaced."""
    if not conditions:
        return []
    try:
        columns = [f"({condition}\n)" for condition in conditions]
        session.types("execution/select", relation=no_rows(session, types), columns=columns)
        return list(conditions)
    except StatementError:
        return [each for each in conditions if conditions[1:] and fitting(session, [each], types)]
