"""Trains a model, finds the slices that it fails on, buys rows for them, and trains again."""

from sqlslice.errors import require

require("pydantic", "loop")

from sqlslice.loop.demo import write_demo  # noqa: E402
from sqlslice.loop.models import Model  # noqa: E402
from sqlslice.loop.steps import Loop  # noqa: E402
from sqlslice.loop.task import Task  # noqa: E402
from sqlslice.loop.task_file import read_task  # noqa: E402

__all__ = ["Loop", "Model", "Task", "read_task", "write_demo"]
