"""Chooses the columns to slice on."""

from collections.abc import Callable, Iterable, Mapping

from sqlslice.errors import DataError, OptionError, option, option_name
from sqlslice.features.columns import Column
from sqlslice.measures.task import Task
from sqlslice.options import ERROR_SOURCES, DataOptions
from sqlslice.tasks.fields import columns_and_fields, is_struct, lies_in
from sqlslice.tasks.names import columns_of

_BIN_OPTIONS = ("categorical", "borders", "bins", "binning")


def choose_columns(
    options: DataOptions, types: Mapping[str, str], note: Callable[[str], None]
) -> list[Column]:
    """A struct stands for its fields, apart from those that errors read."""
    columns = columns_and_fields(types)
    listed, ignored = (
        {path for path, column in columns.items() if column.name in names}
        for names in (set(options.features or ()), set(options.ignore))
    )
    # The columns of a composite id, such as a store and a day, are features too.
    roles = set(map(tuple, options.paths(*ERROR_SOURCES, *["id"] * isinstance(options.id, str))))
    chosen = []
    for path, column in columns.items():
        by_default = not lies_in(path, roles) and (options.features is None or lies_in(path, listed))
        if is_struct(column.sql_type) or lies_in(path, ignored) or not (by_default or path in listed):
            continue
        problem = f"values of type {column.sql_type} cannot be sliced"
        if column.family:
            chosen.append(column)
        elif path in listed:
            raise OptionError(
                f"{option_name('features')} names {column.name!r}, but {problem}. Leave it out."
            )
        else:
            note(f"The column {column.name!r} is left out: {problem}.")
    return chosen


def label_feature(options: DataOptions, types: Mapping[str, str], task: Task | None) -> Column | None:
    """With more than two classes, one of them may be what the model fails on."""
    if task is None or not task.is_multiclass or len(options.sources("label")) > 1:
        return None
    [label] = columns_of(options, types, "label")
    return None if {label.name, label.source} & set(options.ignore) else label


def named_for_bins(options: DataOptions) -> set[str]:
    return {column for name in _BIN_OPTIONS for column in _named(options, name)}


def check_bin_options(options: DataOptions, columns: list[Column]) -> None:
    """Refuse one that would have no effect on a column that it names."""
    features = {column.name: column for column in columns}
    named = {name: dict.fromkeys(_named(options, name)) for name in _BIN_OPTIONS}
    for place, name in enumerate(_BIN_OPTIONS):
        for column in named[name]:
            subject = f"{option_name(name)} names {column!r}"
            if column not in features:
                raise OptionError(
                    f"{subject}, which is not a feature. Leave it out there, or make it a feature with "
                    f"{option('features')} and {option('ignore')}."
                )
            if name != "categorical" and not features[column].is_ordered:
                raise OptionError(
                    f"{subject}, of type {features[column].sql_type}; expected a number or date column."
                )
            for other in _BIN_OPTIONS[: min(place, 2)]:  # only bins and binning go together
                if column in named[other]:
                    raise OptionError(
                        f"Both {option(other)} and {option(name)} name {column!r}; expected only one of "
                        "them to."
                    )


def at_least_one(columns: list[Column]) -> list[Column]:
    if not columns:
        raise DataError(
            "No column is left to slice on. Expected at least one of text, numbers, booleans or dates "
            "that is not the error, label, prediction or id, is not ignored and does not just number the "
            "rows."
        )
    return columns


def _named(options: DataOptions, name: str) -> Iterable[str]:
    given = getattr(options, name)
    return given if isinstance(given, list | Mapping) else ()
