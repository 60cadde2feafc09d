"""How many rows a round wants for each slice, and how much it may pay for them."""

from collections.abc import Mapping

from sqlslice.database import Database
from sqlslice.loop.estimates import Estimates
from sqlslice.loop.records import Records
from sqlslice.loop.setup import DEFAULT_ROWS
from sqlslice.loop.task import Task
from sqlslice.tailoring.ledger import Ledger
from sqlslice.tailoring.request import amount

Quotas = Mapping[str, int]


def lowest(*limits: float | None) -> float | None:
    """None stands for no limit."""
    return min((limit for limit in limits if limit is not None), default=None)


class RoundQuotas:
    """The quotas and spending limits of the latest round. `Loop` describes those that are public."""

    def __init__(self, db: Database, task: Task, records: Records, estimates: Estimates) -> None:
        self._db, self._task, self._records, self._estimates = db, task, records, estimates

    @property
    def allowance(self) -> float | None:
        return lowest(self._task.round_budget, self.budget_left())

    @property
    def out_of_money(self) -> str | None:
        cheapest = min(source.cost for source in self._task.sources)
        if (left := self.budget_left()) is not None and left < cheapest:
            return "The budget is spent. Raise it to go on."
        if (limit := self._task.round_budget) is not None and limit < cheapest:
            return "The round's limit is below the price of every row. Raise round_budget to go on."
        return None

    @property
    def are_planned(self) -> bool:
        return self._task.quotas.rows == "auto"

    @property
    def as_planned(self) -> bool:
        """Whether the user has neither added to the plan nor changed it."""
        return self.are_planned and not self._task.quotas.extra and not self._records.changed_quotas()

    def budget_left(self) -> float | None:
        if self._task.budget is None:
            return None
        return max(float(amount("budget", self._task.budget) - self._records.spent()), 0.0)

    def _round_share(self) -> float | None:
        """The allowance, with the budget spread evenly over the rounds that are left."""
        if (left := self.budget_left()) is None:
            return self.allowance
        latest = self._records.latest()
        rounds = max(self._task.rounds - (latest.number if latest else 0), 1)
        return lowest(self.allowance, max(left / rounds, *(source.cost for source in self._task.sources)))

    def limit(self, quotas: Quotas | None) -> float | None:
        """The most to pay for these quotas, or for the round's own."""
        return self._round_share() if quotas is None and self.as_planned else self.allowance

    def current(self, budget: float | None) -> dict[str, int]:
        """The round's quotas, those of 0 rows too. Planned ones stay within `budget`."""
        latest, rows = self._records.searched(), self._task.quotas.rows
        listed, changed = self._db.result(latest.run_id).slices["where"], self._records.changed_quotas()
        if rows != "auto":
            found = dict.fromkeys(listed, rows)
        elif latest.bought:
            return dict.fromkeys(listed, 0) | Ledger(self._db.session).quotas(Records.key(latest.number + 1))
        else:
            funds, most_rows = lowest(self._round_share(), budget), DEFAULT_ROWS * max(len(listed), 1)
            planned = self._estimates.planner(latest).quotas(funds, most_rows)
            found = dict.fromkeys(listed, 0) | {
                where: rows for where, rows in planned.items() if rows or where in changed
            }
        return {where: changed.get(where, rows) for where, rows in (found | self._task.quotas.extra).items()}

    def wanted(self, quotas: Quotas | None, budget: float | None = None) -> Quotas:
        """The given quotas, or else those of the round's that want rows."""
        if quotas is not None:
            return quotas
        return {where: rows for where, rows in self.current(budget).items() if rows}

    def why_not_buy(self) -> str | None:
        if self.out_of_money or self.wanted(None):
            return self.out_of_money
        if not self.are_planned or self._records.changed_quotas():
            return "No slice is left to buy rows for. Loosen the search options, or raise the quotas."
        if self._estimates.planner(self._records.searched()).curves.helps.any():
            return (
                "No purchase is expected to help: the slices that data can fix have enough rows, or the "
                "sources lack theirs. Add a source, or set quotas.rows to buy anyway."
            )
        return (
            "No purchase is expected to help: more rows would fix little of any slice's loss. "
            "What is left is noise, or needs other features or another model. Set quotas.rows to buy anyway."
        )
