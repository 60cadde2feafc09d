"""Opens a task's sources without the rows that the loop already has, so that no copy is paid for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlslice import progress
from sqlslice.errors import counted
from sqlslice.execution.session import Session
from sqlslice.loop.setup import LoopSetup
from sqlslice.loop.task import TaskSource
from sqlslice.tailoring import Source
from sqlslice.tailoring.columns import spelling
from sqlslice.tailoring.source import errors_naming


@contextmanager
def purchasable(
    session: Session, setup: LoopSetup, sources: list[TaskSource]
) -> Iterator[tuple[list[Source], list[str]]]:
    """The sources for the block, and notes on the rows that are withheld."""
    with ExitStack() as tables:
        notes: list[str] = []
        yield [_without_known_rows(session, setup, given, tables, notes) for given in sources], notes


def _without_known_rows(
    session: Session, setup: LoopSetup, given: TaskSource, tables: ExitStack, notes: list[str]
) -> Source:
    progress.report(f"Opening {given.name}")
    source, layout = given.source(), setup.layout
    needed = [*layout.content, *filter(None, [given.id])]
    with errors_naming(source, given.name), given.opened(session, needed, layout.types) as extract:
        values = {
            "layout": layout,
            "relation": extract.relation,
            "found": extract.types,
            "by_content": setup.by_content,
            "own_id": None if given.id is None or spelling(given.id, layout.types) else given.id,
        }
        table = tables.enter_context(session.temporary("loop/purchasable", **values))
        [(unlabelled, copies)] = session.rows("loop/withheld", **values)
    notes += [f"{given.name}: {note}" for note in extract.notes]
    if unlabelled:
        notes.append(f"{given.name}: {unlabelled:,} rows have no {layout.target!r}, and are not bought.")
    if copies:
        advice = "" if layout.id in extract.types else " If they only look alike, give all data an id."
        notes.append(
            f"{given.name}: {counted(copies, 'row')} will not be bought, being already among the training, "
            f"validation or test rows.{advice}"
        )
    return Source(None, given.name, given.cost, given.id, given.filterable, table=table)
