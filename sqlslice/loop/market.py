"""Offers the sources' rows without those that the loop already has, so that no copy is paid for."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlslice import progress
from sqlslice.errors import counted
from sqlslice.execution.session import Session
from sqlslice.loop.setup import Setup
from sqlslice.loop.task import Seller
from sqlslice.tailoring import Source
from sqlslice.tailoring.columns import spelling
from sqlslice.tailoring.source import blamed_on


@contextmanager
def offers(session: Session, setup: Setup, sellers: list[Seller]) -> Iterator[tuple[list[Source], list[str]]]:
    """The sources for the block, and notes on the rows that are withheld."""
    with ExitStack() as tables:
        notes: list[str] = []
        yield [_offer(session, setup, seller, tables, notes) for seller in sellers], notes


def is_spent(allowance: float | None, sellers: list[Seller]) -> bool:
    """Whether not even the cheapest row can be paid for."""
    return allowance is not None and allowance < min(seller.cost for seller in sellers)


def _offer(session: Session, setup: Setup, seller: Seller, tables: ExitStack, notes: list[str]) -> Source:
    progress.report(f"Opening {seller.name}")
    source, layout = seller.source(), setup.layout
    needed = [*layout.content, *filter(None, [seller.id])]
    with blamed_on(source, seller.name), seller.opened(session, needed, layout.types) as extract:
        values = {
            "layout": layout,
            "relation": extract.relation,
            "found": extract.types,
            "by_content": setup.by_content,
            "own_id": None if seller.id is None or spelling(seller.id, layout.types) else seller.id,
        }
        table = tables.enter_context(session.temporary("loop/offer", **values))
        [(unlabelled, copies)] = session.rows("loop/withheld", **values)
    notes += [f"{seller.name}: {note}" for note in extract.notes]
    if unlabelled:
        notes.append(f"{seller.name}: {unlabelled:,} rows have no {layout.target!r}, and are not bought.")
    if copies:
        advice = "" if layout.id in extract.types else " If they only look alike, give all data an id."
        notes.append(
            f"{seller.name}: {counted(copies, 'row')} will not be bought, being already among the training, "
            f"validation or test rows.{advice}"
        )
    return Source(None, seller.name, seller.cost, seller.id, seller.filterable, table=table)
