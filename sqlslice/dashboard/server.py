"""Serves the page with waitress, behind the authentication checks."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server

from sqlslice.dashboard.app import make_app
from sqlslice.dashboard.attached_file import AttachedFile
from sqlslice.dashboard.authentication import check_access, protect
from sqlslice.dashboard.controller import Controller, LoopController
from sqlslice.errors import DatabaseError, OptionError, option
from sqlslice.execution.connection import MEMORY
from sqlslice.loop import Task
from sqlslice.loop.task_file import as_task
from sqlslice.loop.wording import database_option

PathLike = str | os.PathLike[str]
_THREADS = 16  # a request may wait a moment for its step
_MAX_REQUEST_BYTES = 4 * 2**20


class Dashboard:
    """Listens at `url` once it is made, and answers while `serve` runs.

    `source` is a Task, a .toml task file or a sqlslice database. `estimator` and `encode` are those of Loop,
    and the other options those of `sqlslice.connect`.
    """

    def __init__(
        self,
        source: Task | PathLike,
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
    ) -> None:
        check_access(host, token)
        task, path = _task_and_file(source, database)
        file = AttachedFile(path, schema, memory_limit=memory_limit, threads=threads)
        try:
            controller = (
                Controller(file)
                if task is None
                else LoopController(file, task, estimator=estimator, encode=encode)
            )
        except BaseException:
            file.close()
            raise
        with ExitStack() as resources:
            resources.callback(controller.close)
            self.app = make_app(controller)
            protect(self.app.server, host, token, self.app.csp_hashes())
            self._sockets: dict[int, Any] = {}
            resources.callback(self._close_sockets)
            server = self._listen(host, port)
            resources.callback(server.task_dispatcher.shutdown)
            self._resources = resources.pop_all()
        self._stopping = False
        # A host name with several addresses has a listener for each.
        listener = next(each for each in self._sockets.values() if isinstance(each, BaseWSGIServer))
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.effective_port}/"

    def serve(self) -> None:
        """Answer requests until `stop` or Ctrl-C."""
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


def _task_and_file(source: Task | PathLike, database: PathLike | None) -> tuple[Task | None, Path]:
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() != ".toml":
        if database is not None:
            raise OptionError(f"{source} is no .toml task file, so it is the database. Leave the other out.")
        if not (path := Path(source).expanduser()).is_file():
            raise DatabaseError(f"{source} does not exist. Give a .toml task file or a sqlslice database.")
        return None, path.absolute()
    task = as_task(source)
    location = database or task.database
    if location is None or os.fspath(location) == MEMORY:
        raise OptionError(
            f"The dashboard keeps its state in a file. Give the path of one with {database_option()}."
        )
    return task, Path(location).expanduser().absolute()
