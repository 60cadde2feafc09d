"""The slices that the user names and keeps, in the table `kept_slices`."""

from sqlslice.backends.backend import Backend
from sqlslice.errors import OptionError, option, option_name, suggest
from sqlslice.execution.session import Session
from sqlslice.storage.conditions import quoted_condition
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.tracking import Tracker


def keep_slice(session: Session, dataset: Dataset, rows: Backend, name: str, where: object) -> None:
    """Under a new condition, a name loses its earlier figures."""
    if not isinstance(name, str) or not name.strip():
        raise OptionError(f"The slice's name is {name!r}; expected a text, such as 'night flights'.")
    if where is None:
        raise OptionError(f"To keep {name!r}, give its SQL condition, as in {option('where', 'store = 17')}.")
    condition = quoted_condition(session, "where", where, dataset.types)
    if _kept(session).get(name) != condition:
        session.run("tracking/keep", name=name, description=where, condition=condition)
        Tracker(session, dataset).record_kept(name, rows)


def remove_slice(session: Session, name: str, where: object) -> None:
    if where is not None:
        raise OptionError(f"Got a condition with {option_name('remove')}; expected only the slice's name.")
    if name not in (names := _kept(session)):
        advice = suggest(str(name), names) if names else "No slice is kept."
        raise OptionError(f"There is no kept slice {name!r}. {advice}")
    session.run("tracking/keep", name=name, condition=None)


def _kept(session: Session) -> dict[str, str]:
    relation = f"{session.schema}.kept_slices"
    return dict(session.rows("execution/select", relation=relation, columns=["name", '"where"']))
