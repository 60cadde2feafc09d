from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from sqlslice.errors import DataError

MARCH = date(2024, 3, 25)


@pytest.fixture
def column(read, write):
    """Reads cells as the column x of a text file."""

    def column(cells, separator="|", **options):
        text = f"n{separator}x\n" + "".join(f"0{separator}{cell}\n" for cell in cells)
        return read(write(text), **options)

    return column


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "NA", "NULL", "?", "", "-2"], "BIGINT", [1, None, None, None, None, -2]),
        (["1", "1.0", "nan", "1e-05", ".5", "2e3"], "DOUBLE", [1, 1, None, 1e-5, 0.5, 2000]),
        (["true", "False", "NA"], "BOOLEAN", [True, False, None]),
        (["1,5", "1.234,5", "1.234"], "DOUBLE", [1.5, 1234.5, 1234]),
        (["1,234.5", "1,234", "−2.5"], "DOUBLE", [1234.5, 1234, -2.5]),
        (["1 234", "12"], "BIGINT", [1234, 12]),
        (["1,234,567", "1,234"], "DOUBLE", [1234567, 1234]),
        (["1.234", "2.500"], "DOUBLE", [1.234, 2.5]),
        (["1.10", "2.50"], "DOUBLE", [1.1, 2.5]),
        (["9007199254740993"], "BIGINT", [9007199254740993]),
        (["25/03/2024", "1/2/2024", "?"], "DATE", [MARCH, date(2024, 2, 1), None]),
        (["03/25/24", "01/02/24"], "DATE", [MARCH, date(2024, 1, 2)]),
        (["25.03.2024", "2024/3/25", "25-Mar-24", "March 25, 2024", "25 MAR 2024"], "DATE", [MARCH] * 5),
        (["3/25/2024 1:30 PM"], "TIMESTAMP", [datetime(2024, 3, 25, 13, 30)]),
        (
            ["2024-03-25T13:30", "2024-03-25"],
            "TIMESTAMP",
            [datetime(2024, 3, 25, 13, 30), datetime(2024, 3, 25)],
        ),
        (
            ["2024-03-25T13:30:00+02:00"],
            "TIMESTAMP WITH TIME ZONE",
            [datetime(2024, 3, 25, 11, 30, tzinfo=UTC)],
        ),
        (["", ""], "VARCHAR", [None, None]),
    ],
)
def test_typed_values(column, cells, kind, values):
    found = column(cells)
    assert (found.types["x"], found.columns["x"]) == (kind, values)


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "nan", "NA", "other"],
        ["NA", "NA"],
        ["yes", "no"],
        ["F", "F"],
        ["007", "12"],
        ["1e5", "2E3"],
        ["0x1F", "12"],
        ["1_000", "12"],
        ["1.1", "1.10", "1.2"],
        ["1.2.3", "1.2.10"],
        ["10.100.200.250"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["2024-02-30", "2024-02-01"],
    ],
)
def test_text_stays_text(column, cells):
    assert column(cells).columns["x"] == cells


@pytest.mark.parametrize(
    ("usual", "late", "value"),
    [
        ("1", "00123", "00123"),
        ("1", "1.6", 1.6),
        ("1", "NA", None),
        ("1", "0x1F", "0x1F"),
        ("0.5", "007", "007"),
        ("0.5", "1_0", "1_0"),
        ("0.5", "nan", None),
        ("", "4", 4),
        ("true", "yes", "yes"),
        ("2024-01-01", "2024-01-01 10:00", datetime(2024, 1, 1, 10)),
        ("01/02/2024", "25/03/2024", MARCH),
    ],
)
def test_the_last_row_counts_for_the_type(column, usual, late, value):
    assert column([usual] * 51_000 + [late]).columns["x"][-1] == value


@pytest.mark.parametrize(
    "cells", [["1", "2", "unknown"], ["$5.20"], ["12 %"], ["1.5 kg"], ["\uff11\uff12"], ["1.5", "(3.2)"]]
)
def test_numbers_that_stay_text_are_noted(column, cells):
    assert repr(cells[-1]) in column(cells).notes[0]


@pytest.mark.parametrize(
    ("cells", "separator", "option", "value"),
    [
        (["01/01/2024", "01/02/2024"], "|", {"date_order": "dmy"}, date(2024, 2, 1)),
        (["01/01/24", "01/02/24"], "|", {"date_order": "mdy"}, date(2024, 1, 2)),
        (["01/01/01", "01/02/03"], "|", {"date_order": "ymd"}, date(2001, 2, 3)),
        (["7", "1,234"], "|", {"decimal": ","}, 1.234),
        (["7", "1,234"], "|", {"decimal": "."}, 1234),
        (["7", "1.234"], ";", {"decimal": ","}, 1234),
    ],
)
def test_ambiguity_needs_an_option_once(column, cells, separator, option, value):
    with pytest.raises(DataError, match=f"'{cells[1]}' in the column 'x' on line 3 .* {next(iter(option))}="):
        column(cells, separator)
    first = column(cells, separator, **option)
    assert first.columns["x"][1] == value
    assert column(cells[1:], separator, types=first.types, fallback=first.settled).columns["x"] == [value]


def test_a_later_file_follows_what_the_first_proved(read, write):
    first = read(write("day\tx\n25/03/2024\t1,5\n"))
    later = read(write("X\tDAY\n1.234\t01/02/2024\n"), types=first.types, fallback=first.settled)
    assert later.columns == {"x": [1234], "day": [date(2024, 2, 1)]}


def test_a_later_file_may_prove_other_conventions(read, write):
    first = read(write("day;x\n25/03/2024;1,5\n"))
    later = read(write("day,x\n03/25/2024,0.5\n"), types=first.types, fallback=first.settled)
    assert later.columns == {"day": [MARCH], "x": [0.5]}


def test_one_column_settles_another(read, write):
    found = read(write("a;b;c;d\n25/03/2024;01/02/2024;0,5;1,234\n"))
    assert (found.columns["b"], found.columns["d"]) == ([date(2024, 2, 1)], [1.234])


def test_both_date_orders_in_a_column(column):
    with pytest.raises(DataError, match=r"'03/25/2024' .* line 3"):
        column(["25/03/2024", "03/25/2024"])


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1.0", "NA", "9007199254740993"], "BIGINT", [1, None, 9007199254740993]),
        (["12", "NA", "1.50"], "VARCHAR", ["12", "NA", "1.50"]),
        (["", "NA"], "DATE", [None, None]),
        (["", ""], "DOUBLE", [None, None]),
        (["1", "0.0", "TRUE"], "BOOLEAN", [True, False, True]),
        (["true", "false"], "INTEGER", [1, 0]),
        (["1,25"], "DECIMAL(9,2)", [Decimal("1.25")]),
        (["0.5", "3"], "FLOAT", [0.5, 3]),
        (["2024-03-25 00:00:00"], "DATE", [MARCH]),
        (["25 Mar 2024"], "TIMESTAMP_NS", [datetime(2024, 3, 25)]),
    ],
)
def test_text_takes_stored_types(column, read, cells, kind, values):
    for found in (column(cells, types={"x": kind}), read(pl.DataFrame({"X": cells}), types={"x": kind})):
        assert (found.types["x"], found.columns["x"]) == (kind, values)


@pytest.mark.parametrize(
    ("given", "kind", "values"),
    [
        ([1.0, float("nan")], "BIGINT", [1, None]),
        ([None, None], "DATE", [None, None]),
        ([0.1], "FLOAT", [pytest.approx(0.1)]),
        ([0.1], "DECIMAL(4,1)", [Decimal("0.1")]),
        ([12.0, 1.5, float("nan")], "VARCHAR", ["12", "1.5", None]),
        ([0, 1], "BOOLEAN", [False, True]),
        ([MARCH], "TIMESTAMP", [datetime(2024, 3, 25)]),
    ],
)
def test_a_frame_takes_stored_types(read, given, kind, values):
    found = read(pl.DataFrame({"x": given}), types={"x": kind, "absent": "BIGINT"})
    assert (found.types, found.columns["x"]) == ({"x": kind}, values)


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        ([1.0, 1.6, 2.5], "BIGINT"),
        (["1", "1.6", "2.5"], "BIGINT"),
        (["1", "007", "x"], "BIGINT"),
        ([1, 300, 400], "TINYINT"),
        ([1, 2, 3], "BOOLEAN"),
        ([1, 2**53 + 1, 2**53 + 3], "DOUBLE"),
        ([1.0, 1e300, 1e301], "FLOAT"),
        ([1.5, 1.25, 1.75], "DECIMAL(4,1)"),
        ([None, 5, 6], "DATE"),
        ([datetime(2024, 1, 1, hour) for hour in range(3)], "DATE"),
    ],
)
def test_a_loss_is_refused(read, given, kind):
    with pytest.raises(DataError, match=r"'x' .* 2 values") as refusal:
        read(pl.DataFrame({"x": given}), types={"x": kind})
    assert f"the first is '{given[1]}'" in str(refusal.value)


def test_a_loss_in_a_file_names_its_line(column):
    with pytest.raises(DataError, match=r"'1.6' on line 3"):
        column(["1", "1.6"], types={"x": "BIGINT"})
