from types import SimpleNamespace

import pytest

from sqlslice.execution.connection import scratch_session
from sqlslice.execution.transactions import Transactions
from sqlslice.readers import ReadOptions, open_data


@pytest.fixture
def session():
    with scratch_session() as session:
        yield session


@pytest.fixture
def read(session):
    """Reads data inside a transaction, as `load` and `update` do."""

    def read(data, *, named=(), types=None, fallback=None, on=session, **options):
        opened = open_data(on, data, ReadOptions(**options), named=named, types=types, fallback=fallback)
        with Transactions(on).atomic(), opened as extract:
            assert on.types("execution/select", relation=extract.relation) == extract.types
            columns = on.arrow("execution/select", relation=extract.relation).to_pydict()
        return SimpleNamespace(columns=columns, **vars(extract))

    return read


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
