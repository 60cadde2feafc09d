"""One thread does all work on the database, in the order in which it was asked for."""

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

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
    failure: str | None = None


@dataclass
class Job:
    title: str | None  # None shows no progress
    work: Callable[[], object]
    asked: bool  # by a person; other jobs leave the last failure on display
    ended: threading.Event = field(default_factory=threading.Event)


class Worker:
    def __init__(self, file: AttachedFile) -> None:
        self.status = Status()
        self._file = file
        self._jobs: queue.Queue[Job | None] = queue.Queue()
        self._thread = threading.Thread(target=self._work, name="sqlslice-worker", daemon=True)
        self._thread.start()

    def submit(self, title: str | None, work: Callable[[], object], asked: bool = True) -> threading.Event:
        self._jobs.put(job := Job(title, work, asked))
        return job.ended

    def stop(self) -> None:
        """Finish what was asked for."""
        self._jobs.put(None)
        self._thread.join()

    def _work(self) -> None:
        while job := self._next():
            self._run(job)
            job.ended.set()

    def _next(self) -> Job | None:
        try:
            return self._jobs.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            self._guarded(self._file.detach)
        return self._jobs.get()

    def _run(self, job: Job) -> None:
        failure = None if job.asked else self.status.failure

        def show(step: str, done: float | None) -> None:
            if job.title:
                self.status = Status(f"{job.title}: {step[:1].lower()}{step[1:]}", done, failure)

        self.status = Status(job.title, failure=failure)
        with progress.watch(show):
            if self._guarded(self._file.attach) and self._guarded(job.work):
                self.status = Status(failure=failure)

    def _guarded(self, work: Callable[[], object]) -> bool:
        try:
            work()
        except SqlsliceError as error:
            self.status = Status(failure=str(error))
        except Exception:  # the thread must live on, or the page would wait for ever
            log.exception("A step of the dashboard failed")
            self.status = Status(failure="The step failed unexpectedly. The terminal has the details.")
        else:
            return True
        return False
