"""Serves the page with waitress, behind the authentication checks."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server

from sqlslice.dashboard.app import make_app
from sqlslice.dashboard.attached_file import AttachedFile
from sqlslice.dashboard.authentication import access_token, protect
from sqlslice.dashboard.controller import Controller
from sqlslice.dashboard.loop_controller import LoopController
from sqlslice.errors import DatabaseError, OptionError, option
from sqlslice.execution.connection import MEMORY, WAIT_SECONDS
from sqlslice.loop import Task
from sqlslice.loop.task_file import as_task
from sqlslice.loop.wording import database_option

PathLike = str | os.PathLike[str]
_DATA_SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx")
_THREADS = 16  # a request may wait a moment for its step
_MAX_REQUEST_BYTES = 4 * 2**20


class Dashboard:
    """Listens at `url` once it is made, and answers while `serve` runs. The address carries the access token.

    `source` is a Task, a .toml task file or a sqlslice database. With the `options` of `Database.load`, such
    as `label` and `prediction`, it is the data instead, which is kept in `database` or else in memory.
    `estimator` and `encode` are those of Loop, and the other parameters those of `sqlslice.connect`.
    """

    def __init__(
        self,
        source: object,
        database: PathLike | None = None,
        *,
        host: str = "127.0.0.1",
        port: int = 8050,
        token: str | None = None,
        estimator: Any = None,
        encode: bool | None = None,
        schema: str = "sqlslice",
        memory_limit: str | None = None,
        threads: int | None = None,
        wait: float = WAIT_SECONDS,
        **options: Any,
    ) -> None:
        secret = access_token(token)
        task, path = (None, _absolute(database)) if options else _task_and_file(source, database)
        file = AttachedFile(path, schema, wait, memory_limit=memory_limit, threads=threads)
        with ExitStack() as resources:
            resources.callback(file.close)
            file.attach(write=bool(task or options))
            if options:
                file.writer.load(source, **options)
            controller = (
                Controller(file, source if options else None)
                if task is None
                else LoopController(file, task, estimator=estimator, encode=encode)
            )
            resources.callback(controller.worker.stop)
            self.app = make_app(controller)
            protect(self.app.server, host, secret, self.app.csp_hashes())
            self._sockets: dict[int, Any] = {}
            resources.callback(self._close_sockets)
            server = self._listen(host, port)
            resources.callback(server.task_dispatcher.shutdown)
            resources.callback(controller.worker.cancel)  # first, since a request may be waiting for its job
            self._resources = resources.pop_all()
        self._stopping = False
        # A host name with several addresses has a listener for each.
        listener = next(each for each in self._sockets.values() if isinstance(each, BaseWSGIServer))
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.effective_port}/?token="
        self.url = address + quote(secret, safe="")
        # The user's own token may outlive this process, so it stays out of logs.
        self._printed_url = self.url if token is None else f"{address}YOUR_TOKEN"

    def serve(self) -> None:
        """Print the address, and answer requests until `stop` or Ctrl-C."""
        print(f"The dashboard is at {self._printed_url}", flush=True)
        while not self._stopping:
            wasyncore.loop(timeout=0.2, map=self._sockets, count=1)

    def stop(self) -> None:
        """End `serve`, from any thread."""
        self._stopping = True

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _close_sockets(self) -> None:
        for each in list(self._sockets.values()):
            if isinstance(each, HTTPChannel):
                each.handle_close()  # unlike close, it frees the temporary file of a half-sent answer
        wasyncore.close_all(self._sockets)

    def _listen(self, host: str, port: int) -> Any:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        address = "127.0.0.1" if host == "localhost" else host
        try:
            return create_server(
                self.app.server,
                self._sockets,
                host=address,
                port=port,
                threads=_THREADS,
                max_request_body_size=_MAX_REQUEST_BYTES,
            )
        except (OSError, ValueError) as error:
            raise OptionError(
                f"The dashboard cannot listen on {host}, port {port}: {error}. "
                f"Choose another port or host with {option('port')} or {option('host')}."
            ) from error


def _absolute(location: PathLike | None) -> Path | None:
    return (
        None if location is None or os.fspath(location) == MEMORY else Path(location).expanduser().absolute()
    )


def _task_and_file(source: Any, database: PathLike | None) -> tuple[Task | None, Path]:
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() != ".toml":
        if database is not None:
            raise OptionError(f"{source} is no .toml task file, so it is the database. Leave the other out.")
        if not (path := Path(source).expanduser()).is_file():
            raise DatabaseError(f"{source} does not exist. Give a .toml task file or a sqlslice database.")
        if path.suffix.lower() in _DATA_SUFFIXES:
            raise OptionError(
                f"{source} is not a DuckDB database. To explore it as data, name its columns: give "
                f"{option('error')}, or {option('label')} and {option('prediction')}."
            )
        return None, path.absolute()
    task = as_task(source)
    if (file := _absolute(database or task.database)) is None:
        raise OptionError(
            f"The dashboard keeps its state in a file. Give the path of one with {database_option()}."
        )
    return task, file
