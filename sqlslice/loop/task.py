"""What a loop is to do: the keys of a task, each checked."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from sqlslice import progress
from sqlslice.errors import DataError, OptionError, suggest
from sqlslice.execution.session import Session
from sqlslice.options import DEFAULT_BINS, DataOptions, SearchOptions, split_options
from sqlslice.readers import Extract, ReadOptions, open_data
from sqlslice.tailoring import Source
from sqlslice.tailoring.request import MAX_WANTED, PurchaseRequest
from sqlslice.tailoring.source import address_in, without_address
from sqlslice.tasks.names import find_column

PARTS = ("train", "validation", "test")

LossName = Literal["squared", "absolute", "log", "zero-one"]  # those of `find` that the loop offers
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Wanted = Annotated[int, Field(ge=0, le=MAX_WANTED)]


class Section(BaseModel):
    # Inputs stay out of messages, since one may be a connection string.
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise OptionError(f"there is no key {key!r}. {suggest(str(key), cls.model_fields)}")
        return given


class Data(Section):
    """Where rows are. `env` names an environment variable that holds a connection string or a path."""

    data: Any = Field(None, repr=False)
    env: str | None = None
    table: str | None = None
    query: str | None = None
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    header_line: int | None = None
    encoding: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.env is not None and self.data is not None:
            raise OptionError("both data and env are given; give one of them.")
        if self.env is not None and not self.env.isidentifier():
            raise OptionError("env must be the name of an environment variable, such as WAREHOUSE_URL.")
        if self.env is not None and not os.environ.get(self.env):
            raise OptionError(f"the environment variable {self.env} is not set. Set it and start again.")
        ReadOptions(**self.reading)
        if self.location is None and not (self.table or self.query):
            raise OptionError("no rows are named. Give data (a path), env, table or query.")
        return self

    @property
    def location(self) -> Any:
        return os.environ.get(self.env) if self.env else self.data

    @property
    def reading(self) -> dict[str, Any]:
        return {option.name: getattr(self, option.name) for option in fields(ReadOptions)}

    @contextmanager
    def opened(
        self, session: Session, named: Sequence[str], types: Mapping[str, str] | None = None
    ) -> Iterator[Extract]:
        """The rows, with progress, notes and errors that do not say where a database is."""
        try:
            with ExitStack() as stack:
                with progress.watch(lambda step, done: None):
                    reader = open_data(
                        session, self.location, ReadOptions(**self.reading), named=named, types=types
                    )
                    extract = stack.enter_context(reader)
                for name in named:
                    find_column(name, extract.types, "which the task needs")
                yield replace(extract, notes=[without_address(note, self.location) for note in extract.notes])
        except DataError as error:
            raise DataError(without_address(str(error), self.location)) from None
        except OptionError as error:
            raise OptionError(without_address(str(error), self.location)) from None


class TaskSource(Data):
    """A source of rows, with its price."""

    name: str
    cost: Amount = 1.0
    id: str | None = None
    filterable: bool = False

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        self.source()
        return self

    def source(self) -> Source:
        return Source(self.location, self.name, self.cost, self.id, self.filterable, **self.reading)


class QuotaSettings(Section):
    rows: Wanted | Literal["auto"] = "auto"
    extra: dict[str, Wanted] = {}


class Task(Section):
    """The keys of a task file, as keyword arguments. docs/loop.md lists them."""

    target: str
    train: Data
    validation: Data
    test: Data
    sources: list[TaskSource] = Field(min_length=1)
    features: dict[str, Literal["number", "category", "date", "auto"]] | None = Field(None, min_length=1)
    id: str | None = None
    problem: Literal["regression", "classification"] | None = None
    loss: LossName | None = None
    bins: int | dict[str, int] = DEFAULT_BINS
    binning: str | dict[str, str] = "quantile"
    borders: dict[str, list[Any]] = {}
    search_on: Literal["validation", "train"] = "validation"
    search: dict[str, Any] = {}
    quotas: QuotaSettings = QuotaSettings()
    keep: Literal["paid", "quota"] = "paid"
    strategy: str = "lp"
    budget: Amount | None = None
    round_budget: Amount | None = None
    rounds: int = Field(3, ge=0)
    seed: int = Field(0, ge=0, lt=2**32)
    warm_start: bool = False
    xgboost: dict[str, bool | int | float | str] = {}
    database: Path | None = Field(None, strict=False)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise OptionError(_first_problem(error)) from None

    @field_validator(*PARTS, mode="before")
    @classmethod
    def _bare_data(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Data) else {"data": given}

    @field_validator("features", mode="before")
    @classmethod
    def _bare_names(cls, given: Any) -> Any:
        return dict.fromkeys(map(str, given), "auto") if isinstance(given, list | tuple) else given

    @field_validator("sources", mode="before")
    @classmethod
    def _from_sources(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        return [_keys(each, n) if isinstance(each, Source) else each for n, each in enumerate(given, 1)]

    @field_validator("database", mode="before")
    @classmethod
    def _check_database(cls, given: Any) -> Any:
        if address_in(given):
            raise OptionError("there is a connection string; expected the path of a DuckDB file.")
        return given

    @field_validator("search")
    @classmethod
    def _check_search(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("max_level") == "unlimited":  # TOML has no None
            given = given | {"max_level": None}
        split_options(given, SearchOptions)
        return given

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        DataOptions(error="loss", bins=self.bins, binning=self.binning, borders=self.borders)
        PurchaseRequest(self.quotas.extra, self.strategy)
        names = [given.name for given in self.sources]
        if twice := [name for name in names if names.count(name) > 1]:
            raise OptionError(f"two sources are named {twice[0]!r}. Give each a name of its own.")
        return self


def _keys(source: Source, position: int) -> dict[str, Any]:
    own = {name: getattr(source, name) for name in ("data", "cost", "id", "filterable")}
    return {"name": source.name or f"source {position}", **own, **vars(source.options)}


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    path = problem["loc"][:2] if problem["loc"][:2] == ("quotas", "rows") else problem["loc"]
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in path)
    if problem["type"] == "missing":
        return f"The task lacks the key {where!r}. Add it."
    if problem["type"] == "value_error":
        return f"In {repr(where) if where else 'the task'}, {problem['ctx']['error']}"
    return f"The key {where!r} is wrong. {problem['msg']}."
