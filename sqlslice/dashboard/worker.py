"""One thread does all work on the database, in the order in which it was asked for."""

import contextvars
import logging
import queue
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlslice import progress
from sqlslice.dashboard.attached_file import AttachedFile
from sqlslice.errors import SqlsliceError

log = logging.getLogger("sqlslice.dashboard")

# After this long without work, the file is free for other programs.
IDLE_SECONDS = 0.3


@dataclass(frozen=True)
class Status:
    step: str | None = None  # what is being done
    done: float | None = None


@dataclass
class Job:
    title: str
    work: Callable[[], Any]
    writes: bool = False
    cancelled: bool = False
    result: Any = None
    failure: str | None = None  # a message for the page
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    ended: threading.Event = field(default_factory=threading.Event)


class Worker:
    def __init__(self, file: AttachedFile) -> None:
        self.status = Status()
        self._file = file
        self._jobs: queue.Queue[Job | None] = queue.Queue()
        self._pending: dict[str, Job] = {}
        # The context says how messages spell options.
        run = contextvars.copy_context().run
        self._thread = threading.Thread(target=run, args=[self._work], name="sqlslice-worker", daemon=True)
        self._thread.start()

    def submit(self, title: str, work: Callable[[], Any], writes: bool = False) -> Job:
        job = Job(title, work, writes)
        self._pending[job.id] = job
        self._jobs.put(job)
        return job

    def cancel(self) -> None:
        """End the running job as Ctrl-C would, which rolls it back, and drop those that wait."""
        for job in list(self._pending.values()):
            job.cancelled = True
        self._file.interrupt()

    def stop(self) -> None:
        self.cancel()
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while job := self._next():
            self._run(job)
            self.status = Status()
            self._pending.pop(job.id).ended.set()

    def _next(self) -> Job | None:
        try:
            return self._jobs.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            try:
                self._file.detach()
            except SqlsliceError:
                log.exception("The dashboard could not close its file")
        return self._jobs.get()

    def _run(self, job: Job) -> None:
        def show(step: str, done: float | None) -> None:
            if job.cancelled:
                raise KeyboardInterrupt
            self.status = Status(f"{job.title}: {step[:1].lower()}{step[1:]}" if step else job.title, done)

        try:
            with progress.watch(show):
                show("", None)
                self._file.attach(job.writes)
                job.result = job.work()
        except KeyboardInterrupt:
            job.failure = f"{job.title} was cancelled."
        except SqlsliceError as error:
            job.failure = str(error)
        except Exception:  # the thread must live on, or the page would wait for ever
            log.exception("A step of the dashboard failed")
            job.failure = "The step failed unexpectedly. The terminal has the details."
