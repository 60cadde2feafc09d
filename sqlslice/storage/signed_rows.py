"""Checks a change and turns it into one relation of signed rows, before anything is written."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlslice.backends.backend import Backend
from sqlslice.errors import counted
from sqlslice.storage.change import Change
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.engine import Engine
from sqlslice.storage.ids import KnownIds, check_ids, key_of
from sqlslice.storage.refresh import ChangeCounts, is_small
from sqlslice.storage.window import Window, find_window, without_expired

DELETED, RESCORED, INSERTED = -1, 0, 1
# "matching" are stored rows that a condition deletes; "replaced" are upserted rows, expired ones included.
_PARTS = ("delete", "matching", "replaced", "insert", "upsert", "errors")


@dataclass(frozen=True)
class SignedRows:
    """Each row has a sign and `columns`. A re-scored row has the old values of `scores` as well."""

    engine: Engine
    relation: str
    columns: list[str]  # as the engine names them
    scores: list[str]
    counts: ChangeCounts
    window: Window | None

    def having(self, *signs: int, before: bool = False) -> str:
        """The rows with these signs. With `before`, re-scored ones have their old values."""
        terms = {"signed": self.relation, "columns": self.columns, "scores": self.scores}
        return self.engine.subquery("changes/side", signs=signs, before=before, **terms)

    def side(self, sign: int, condition: str | None) -> Backend | None:
        """The added or the removed rows that meet the condition. A re-scored row is on both sides."""
        count = self.counts.rescored + (self.counts.inserted if sign == INSERTED else self.counts.deleted)
        if not count:
            return None
        relation = self.having(sign, RESCORED, before=sign == DELETED)
        return self.engine.backend(relation, condition, None if condition else count)


def sign_rows(engine: Engine, change: Change, dataset: Dataset) -> SignedRows:
    """Deletes come first, then inserts and upserts, then new errors."""
    types, key, rows = dataset.types, key_of(dataset.options), dataset.rows

    def quoted(names: Iterable[str]) -> list[str]:
        return list(map(engine.column, names))

    parts = {name: engine.stage(extract) for name, extract in change.parts.items()}
    if change.delete_where:
        parts["matching"] = engine.keep(engine.where(engine.stored, types, change.delete_where))
    given = _check_parts(engine, change, parts, key)
    window = find_window(engine, dataset, parts, change.delete_where) if change.expires else None
    if window:
        parts = without_expired(engine, dataset, parts, change.delete_where, window)
    scores = quoted(change.scores)

    def signed(names: list[str], counts: ChangeCounts | None = None, keep: bool = True) -> SignedRows:
        columns, maps = quoted(names), quoted(name for name in names if "MAP(" in types[name])
        terms = (
            dict.fromkeys(_PARTS)
            | parts
            | {"key": quoted(key), "maps": maps, "retained": quoted(change.retained)}
        )
        relation = engine.subquery(
            "changes/signed_rows", stored=engine.stored, columns=columns, scores=scores, **terms
        )
        relation = engine.keep(relation) if keep else relation
        counts = counts or ChangeCounts(*engine.fetch("changes/count_signs", signed=relation)[0])
        return SignedRows(engine, relation, columns, scores, counts, window)

    if change.is_plain and key:
        # Deleted rows need a copy only if the stored sums are updated from them afterwards.
        return signed(list(types), given, keep=bool(given.deleted) and is_small(given, rows))
    if set(parts) == {"errors"} and engine.updates_in_place and not is_small(given, rows):
        # A retrained model changes every row, and the search starts again: copy only what the log needs.
        narrow = signed(list(types if dataset.options.filter else dict.fromkeys(dataset.options.roles)))
        if not is_small(narrow.counts, rows):
            return narrow
    return signed(list(types), keep=set(parts) != {"insert"})


def _check_parts(engine: Engine, change: Change, parts: dict[str, str], key: list[str]) -> ChangeCounts:
    """Refuse bad ids, and count the rows that were given to insert, to delete and to re-score."""

    def among(*names: str) -> list[str]:
        return [parts[name] for name in names if name in parts]

    def check(
        name: str, what: str, known: KnownIds | None = None, refused: str | None = None
    ) -> tuple[int, int]:
        return check_ids(engine, parts[name], key, what, known, refused) if key and name in parts else (0, 0)

    stored, arriving = engine.stored, among("insert", "upsert")
    deleted, _ = check("delete", "rows to delete", KnownIds(stored), "unknown")
    inserted, _ = check("insert", "rows to insert", KnownIds(stored, among("delete", "matching")), "taken")
    check("upsert", "rows to upsert")
    if len(arriving) > 1:
        check_ids(
            engine, engine.subquery("execution/union", relations=arriving), key, "rows to insert or upsert"
        )
    if change.ids_where and "errors" in parts:
        # An earlier run of the same job has deleted these rows already.
        arriving.append(engine.where(parts["errors"], change.parts["errors"].types, change.ids_where))
    # A label may come after its row has left the window.
    known, refused = KnownIds(stored, among("delete"), arriving), None if change.expires else "unknown"
    rescored, found = check("errors", "new errors", known, refused)
    if found < rescored:
        change.notes.append(
            f"New errors for {counted(rescored - found, 'row')} not in the window were passed over."
        )
    return ChangeCounts(inserted, deleted, rescored)
