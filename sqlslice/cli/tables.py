"""What each table in the terminal shows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl
from rich.text import Text

from sqlslice.cli.formats import flattened
from sqlslice.cli.layout import LAST_RESORT, Column, Row, print_parts, shows, table
from sqlslice.cli.output import tell
from sqlslice.display import audit as audit_words
from sqlslice.display.figures import TITLES, error_title, error_value, figure_value
from sqlslice.display.slices import UNCONFIRMED, WITHOUT_LEGEND, by_confidence, headline, lift_legend
from sqlslice.display.text import chance, count, number, predicate_lines, share, times, visible
from sqlslice.errors import counted

if TYPE_CHECKING:
    from sqlslice.auditing import Audit
    from sqlslice.compare import Check
    from sqlslice.measures.losses import Loss
    from sqlslice.measuring import Measured
    from sqlslice.result import Result

_SHOWN_ROWS = 1000
# The figures that a narrow terminal does without; the highest go first.
_SPARE_FIGURES = {
    "f1": 5,
    "brier": 5,
    "log_loss": 5,
    "bias": 4,
    "accuracy": 3,
    "rmse": 3,
} | dict.fromkeys(("label_mean", "prediction_mean", "auc"), LAST_RESORT)


def field(
    title: str, name: str, show: Callable[[Any], str] = number, spare: int = 0, style: str = ""
) -> Column:
    """A column that shows one figure of each row."""
    return Column(title, lambda row: Text(show(row[name]), style), spare=spare)


def error_field(title: str, name: str, loss: "Loss | None", spare: int = 0, style: str = "") -> Column:
    return field(title, name, partial(error_value, loss=loss), spare, style)


def _interval(loss: "Loss | None", spare: int) -> Column:
    def ends(row: Row) -> str:
        return " – ".join(error_value(row[name], loss) for name in ("ci_low", "ci_high"))

    return Column("Interval", ends, spare=spare)


SLICE = Column(
    "Slice", lambda row: row["description"], words=True, stack=lambda row: predicate_lines(row["description"])
)


def result(found: "Result") -> None:
    def predicates(row: Row) -> list[str]:
        return ["AND " * bool(place) + own["description"] for place, own in enumerate(row["predicates"])]

    def without(row: Row) -> list[Text]:
        return [Text(times(own["lift_without"]), "dim") for own in row["predicates"]]

    def figure(title: str, name: str, spare: int) -> Column:
        return field(title, name, partial(figure_value, name, loss=found.loss), spare)

    title = Text(headline(found), "bold")
    confirmed, unconfirmed = by_confidence(found)
    if not confirmed + unconfirmed:
        print_parts(title)
        return
    columns = [
        field("#", "rank", str),
        replace(SLICE, stack=predicates),
        field("Rows", "size", count),
        figure("Error", "error_mean", LAST_RESORT),
        _interval(found.loss, spare=4),
        *(figure(title, name, LAST_RESORT) for name, title in _beside_error(found.slices).items()),
        field("Score", "score", spare=3),
        field("p-value", "p_value", chance, spare=2),
        Column("Lift", lambda row: Text(times(row["lift"]), "bold red" if row["significant"] else "")),
        Column("Without", lambda row: Text(" ").join(without(row)), spare=LAST_RESORT, stack=without),
    ]
    slices = table(columns, confirmed + unconfirmed, {len(confirmed): Text(UNCONFIRMED, "italic yellow")})
    print_parts(
        title, slices, Text(lift_legend(found) + f" {WITHOUT_LEGEND}" * shows(slices, "Without"), "dim")
    )


def _beside_error(slices: pl.DataFrame) -> dict[str, str]:
    if "baseline_loss_mean" in slices.columns:
        return {"loss_mean": "Model", "baseline_loss_mean": "Baseline"}
    return {name: TITLES[name] for name in ("prediction_mean", "label_mean") if name in slices.columns}


def audit(audited: "Audit") -> None:
    parts: list[Any] = [
        Text.assemble((audit_words.headline(audited), "bold"), "\n", audit_words.overall_line(audited))
    ]
    for section in audit_words.sections(audited):
        parts.append(Text.assemble((f"{section.title}. ", "bold"), (section.explanation, "dim")))
        parts += [
            Text.assemble(
                f"{row['rank']}. ",
                (row["title"], "bold red" if row["fault"] else "bold"),
                "\n",
                visible(row["sentence"]),
            )
            for row in section.findings
        ]
    print_parts(*parts)
    print()  # before the notes


def measured(found: "Measured") -> None:
    groups, loss = found.groups, found.loss

    def figure(name: str) -> Column:
        return field(TITLES[name], name, partial(figure_value, name, loss=loss), _SPARE_FIGURES.get(name, 0))

    columns = [
        replace(SLICE, title="Group"),
        field("Rows", "size", count),
        error_field("Error", "error_mean", loss, spare=LAST_RESORT),
        _interval(loss, spare=2),
        field("Lift", "lift", times),
        *(figure(name) for name in TITLES if name in groups.columns),
    ]
    shown = table(columns, groups.head(_SHOWN_ROWS).to_dicts())
    legend = [f"{title} = {words}." for title, words in _meanings(loss).items() if shows(shown, title)]
    print_parts(shown, Text(" ".join(legend), "dim"))
    tell(f"--format csv prints all {counted(len(groups), 'row')}, with every figure and its 95% interval.")


def _meanings(loss: "Loss") -> dict[str, str]:
    """The columns of `measure` whose titles do not explain them."""
    task, selected = loss.task, "share predicted positive"
    if task and task.prediction_kind != "class":
        selected += f", from {0.5 if task.threshold is None else task.threshold:g} upward"
    return {
        "Error": error_title(loss).lower(),
        "Lift": "the group's error against that of all rows",
        "FPR": "share of negatives flagged",
        "Selected": selected,
        "WAPE": "absolute errors as a share of the actual values",
        "Bias": "predicted less actual",
    }


def history(runs: pl.DataFrame, loss: "Loss | None") -> None:
    def what(run: Row) -> str:
        signs = {"inserted": "+", "deleted": "-", "rescored": "~"}
        changes = [f"{sign}{run[name]:,}" for name, sign in signs.items() if run[name]]
        return " ".join([run["operation"], *changes]) + ("" if run["exact"] else " (approximate)")

    columns = [
        field("Run", "run_id", str),
        field("Started (UTC)", "started_at", "{:%Y-%m-%d %H:%M}".format, spare=LAST_RESORT),
        Column("What", what, words=True),
        field("Rows", "rows", count),
        error_field("Error", "error_mean", loss),
        field("In slices", "error_share", share, spare=LAST_RESORT),
        field("Seconds", "seconds", "{:.2f}".format, spare=2),
        field("k", "k", str, spare=3),
        field("Alpha", "alpha", str, spare=3),
        field("Support", "min_support", count, spare=3),
        field("Levels", "max_level", count, spare=3),
    ]
    legend = f"Error = {error_title(loss).lower()}. Rows were inserted (+), deleted (-) or re-scored (~)."
    print_parts(table(columns, runs.to_dicts()), Text(legend, "dim"))


def check(checked: "Check") -> None:
    def verdict(row: Row) -> Text:
        if not row["size"]:
            return Text("no rows", "yellow")
        return Text("ok", "green") if row["passed"] else Text("FAILED", "bold red")

    columns = [
        field("#", "rank", str),
        SLICE,
        field("Rows", "size", count, spare=LAST_RESORT),
        error_field("Stored error", "stored_error_mean", checked.stored_loss, spare=3, style="dim"),
        error_field("Error", "error_mean", checked.loss, spare=2),
        field("Stored lift", "stored_lift", times, spare=LAST_RESORT, style="dim"),
        field("Lift", "lift", times, style="bold"),
        *([] if checked.max_lift is None else [Column("Check", verdict)]),
    ]
    slices = checked.slices.to_dicts()
    parts: list[Any] = [Text(checked.summary, "bold"), *([table(columns, slices)] if slices else [])]
    if new := checked.new_slices.to_dicts():
        figures = [
            field("Rows", "size", count),
            error_field("Error", "error_mean", checked.loss),
            field("Lift", "lift", times),
        ]
        parts.append(table([replace(SLICE, title="New slice"), *figures], new))
    print_parts(*parts)


def rows(frame: pl.DataFrame) -> None:
    def column(name: str, numeric: bool) -> Column:
        return Column(name, lambda row: "NULL" if row[name] is None else row[name], words=not numeric)

    shown = flattened(frame.head(_SHOWN_ROWS))
    columns = [column(name, kind.is_numeric()) for name, kind in shown.schema.items()]
    print_parts(table(columns, shown.cast(pl.String).to_dicts()))
    if len(frame) > _SHOWN_ROWS:
        tell(f"These are the first {_SHOWN_ROWS:,} of {counted(len(frame), 'row')}; --format csv prints all.")
