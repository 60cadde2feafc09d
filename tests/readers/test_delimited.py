import bz2
import codecs
import gzip
from datetime import date

import pytest

from sqlslice.errors import DataError, LimitError, OptionError
from sqlslice.readers import ReadOptions

CLEAN = (
    "city,zip,day,error\nZürich,00123,2024-01-15,0.5\nKöln €,50667,2024-02-03,1.25\nNA,01000,2024-03-28,2\n"
)
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
EXPECTED = {
    "city": ["Zürich", "Köln €", "NA"],
    "zip": ["00123", "50667", "01000"],
    "day": [date(2024, 1, 15), date(2024, 2, 3), date(2024, 3, 28)],
    "error": [0.5, 1.25, 2.0],
}
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "big-endian utf-16": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces around separators": CLEAN.replace(",", "  ,  "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "title": "Model audit\n\n" + CLEAN,
    "padded title": "Model audit,,,\nMade on,2024-05-01,,\n,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + HEADER + "\n" + LINES[0] + ",,,\n  \n" + LINES[1] + LINES[2] + "\n\n",
    "footer": CLEAN + "(3 rows)\n",
    "padded footer": CLEAN + ",,,\nTotal rows: 3,,,\n",
    "total row": CLEAN + "Total,,,3.75\n",
    "psql": (HEADER + "-----+---+---+---\n" + BODY).replace(",", " | ") + "(3 rows)\n\n",
    "repeated header": HEADER + LINES[0] + HEADER + LINES[1] + LINES[2],
}


@pytest.mark.parametrize("named", [(), ("error",)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_rows(read, write, variant, named):
    assert read(write(VARIANTS[variant]), named=named).columns == EXPECTED


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_compressed(read, write, suffix, pack):
    assert read(write(pack(CLEAN.encode()), f"data.csv.{suffix}")).columns == EXPECTED


def test_a_truncated_archive_is_refused(read, write):
    packed = gzip.compress(("a,b\n" + "".join(f"{n},1\n" for n in range(100_000))).encode())
    with pytest.raises(DataError, match="complete"):
        read(write(packed[: len(packed) // 2], "data.csv.gz"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_comes_late(read, write, encoding):
    text = "a,b\n" + "plain,1\n" * 50_000 + "café,2\n"
    assert read(write(text.encode(encoding))).columns["a"][-1] == "café"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("value", ["plain", "café", "£", "€x", "°C°C", "ÉTÉ"])
def test_a_tiny_file_that_ends_in_its_only_accent(read, write, value, encoding):
    path = write(f"a,b\n1,{value}".encode(encoding))
    if (found := read(path)).columns["b"] != [value]:  # a symbol alone is a letter in other code pages
        assert (encoding, value) in [("cp1252", "£"), ("cp1252", "°C°C")]
        assert "give encoding=" in found.notes[0]
        assert read(path, encoding=encoding).columns["b"] == [value]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("shift", range(-3, 5))
def test_the_only_accent_stands_at_the_end_of_a_block(read, write, encoding, shift):
    text = ("a,b\n" + "1,x\n" * 65_000 + "2,").ljust(2**18 + shift, "y") + "é\n3,z\n"
    assert read(write(text.encode(encoding))).columns["b"][-2].endswith("yé")


def test_another_encoding_is_an_option(read, write):
    assert read(write("a,b\nЖизнь,1\n".encode("cp1251")), encoding="cp1251").columns["a"] == ["Жизнь"]


@pytest.mark.parametrize(
    ("encoding", "cities", "named"),
    [("cp1251", ["Москва", "Казань"], "Windows-1251"), ("gbk", ["北京", "上海"], "gb18030")],
)
def test_a_code_page_is_detected_noted_and_kept_for_later_files(read, write, encoding, cities, named):
    first = read(write("\n".join(["city", *cities]).encode(encoding)))
    assert first.columns == {"city": cities}
    assert named in first.notes[0]
    later = write(f"city\n{cities[0][0]}".encode(encoding))
    assert read(later, fallback=first.settled).columns == {"city": [cities[0][0]]}


@pytest.mark.parametrize(
    ("variant", "note"),
    [
        ("title", "Model audit"),
        ("footer", "(3 rows)"),
        ("padded footer", "1 footer"),
        ("empty rows", "empty row"),
    ],
)
def test_what_is_skipped_is_noted(read, write, variant, note):
    assert note in " ".join(read(write(VARIANTS[variant])).notes)


def test_a_clean_file_has_no_notes(read, write):
    assert read(write(CLEAN)).notes == []


def test_named_columns_lend_their_spelling(read, write):
    assert list(read(write(HEADER.upper() + BODY), named=["error"]).columns) == [
        "CITY",
        "ZIP",
        "DAY",
        "error",
    ]


def test_odd_names_and_values_stay_text(read, write):
    path = write('0,select,"a""b",größe x,"it\'s\nlong"\r\n1,<script>,"say ""hi""","a,\nb",\'\r\n')
    assert read(path).columns == {
        "0": [1], "select": ["<script>"], 'a"b': ['say "hi"'], "größe x": ["a,\nb"], "it's\nlong": ["'"]
    }  # fmt: skip


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2022,2023\n1,2\n", {"2022": [1], "2023": [2]}),
        (",a\n0,x\n1,y\n", {"column1": [0, 1], "a": ["x", "y"]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a\n1\n\n2\n", {"a": [1, None, 2]}),
        ("a\n1\n2\n(2 rows)\n", {"a": [1, 2]}),
        ("a\n0,5\n1,5\n", {"a": [0.5, 1.5]}),
        ("a,b\nx;y,1\nz;w,2\n", {"a": ["x;y", "z;w"], "b": [1, 2]}),
        ("a,b\n#1,x\n# 2,y\n", {"a": ["#1", "# 2"], "b": ["x", "y"]}),
        ("a,b\nPart,1\nTotal,1\n", {"a": ["Part", "Total"], "b": [1, 1]}),
        ('a,b\n"1,2",0.5\n', {"a": ["1,2"], "b": [0.5]}),
        ("# a,b\n1,2\n", {"# a": [1], "b": [2]}),
        ("a,b\n1,x\0y\n", {"a": [1], "b": ["x\0y"]}),
        ("a,b\n3 rows,\nx,y\n", {"a": ["3 rows", "x"], "b": [None, "y"]}),
    ],
)
def test_small_layouts(read, write, text, expected):
    assert read(write(text)).columns == expected


def test_options_settle_the_layout(read, write):
    path = write("x:y\nz:w\na:b\n1:2\n")
    assert read(path, separator=":", header_line=3).columns == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n", r"more cells on line 4 .*separator or header_line"),
        ("Title\n\na,b,c\n1,2,3\n4,5\n6,7,8\n", "fewer cells on line 5"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "more cells on line 2"),
        ('a,b\n1,2\n3,"x\n4,5\n', "quote on line 3"),
        ("a,b,A\n1,2,3\n", r"Duplicate column names in line 1 .*'a' .*'A' .*header_line"),
        ("", "empty"),
        ("\n \n", "empty"),
        (bytes(range(256)), "text"),
    ],
)
def test_a_broken_file_is_refused(read, write, text, message):
    with pytest.raises(DataError, match=message):
        read(write(text))


def test_five_thousand_columns(read, write):
    rows = [[f"c{n}" for n in range(5000)], map(str, range(5000))]
    assert read(write("\n".join(map(",".join, rows)))).columns["c4999"] == [4999]


def test_a_wide_file_is_typed_like_a_narrow_one(read, write):
    lines = [[f"c{n}" for n in range(900)], *[["1", " x", "0.5"] * 300] * 120, ["1.5", "y", "NA"] * 300]
    columns = read(write("\n".join(map(",".join, lines)))).columns
    assert [values[-2:] for values in columns.values()] == [[1, 1.5], ["x", "y"], [0.5, None]] * 300


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ('"é ""q"", r",2,2024-02-29', ['é "q", r', 2, date(2024, 2, 29)]),
        ("y ,2,", ["y", 2, None]),
        ('"y\nz",2,', ["y\nz", 2, None]),
        ("y,2,2023-02-29", ["y", 2, "2023-02-29"]),
        ("y,99999999999999999999,", ["y", "99999999999999999999", None]),
        *[(padding, ["x", 1, date(2024, 1, 31)]) for padding in (",,", "Total,40000,", "(9 rows)", "a,b,c")],
    ],
)
def test_the_last_line_of_a_long_file(read, write, line_end, last, expected):
    columns = read(write(line_end.join(["a,b,c", *["x,1,2024-01-31"] * 40_000, last]))).columns
    assert [values[-1] for values in columns.values()] == expected


@pytest.mark.parametrize("last", [b"1,2,3", b"1", b'1,"x', b"1,\xff"])
def test_a_bad_last_line_of_a_long_file(read, write, last):
    with pytest.raises(DataError, match=r"line 100003|encoding"):
        read(write("a,b\n1,é\n".encode() + b"1,x\n" * 100_000 + last))


def test_a_later_file_follows_the_options_of_the_first(read, write):
    path = write("a:b\nЖизнь:1\n".encode("cp1251"))
    first = read(path, encoding="cp1251", separator=":")
    assert read(path, types=first.types, fallback=first.settled).columns == {"a": ["Жизнь"], "b": [1]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_a_long_file_of_wide_characters(read, write, encoding):
    assert set(read(write(("a,b\n" + "東京東京,1\n" * 30_000).encode(encoding))).columns["a"]) == {"東京東京"}


def test_columns_named_like_those_of_the_templates(read, write):
    names = ["value", "position", "cell", "number", "cells", "sort", "label", "shape", "short", "is_total"]
    lines = [names, ["1.1"] * 10, ["1.10"] * 10, [""] * 10, ["Total", *["2.2"] * 9]]
    found = read(write("\n".join(map(",".join, lines))))
    assert found.columns == {name: ["1.1", "1.10"] for name in names}


def test_a_long_cell(read, write):
    assert len(read(write("a,b\n1," + "x" * 3_000_000 + "\n2,y\n")).columns["b"][0]) == 3_000_000


@pytest.mark.parametrize("rows_before", [0, 1000])
def test_too_long_a_cell(read, write, rows_before):
    with pytest.raises(LimitError, match=f"line {rows_before + 2} .* 8 MB"):
        read(write("a,b\n" + "1,2\n" * rows_before + "1," + "x" * 9_000_000 + "\n"))


def test_too_many_columns(read, write):
    with pytest.raises(LimitError, match="10,000"):
        read(write(",".join(f"c{n}" for n in range(10_001)) + "\n"))


@pytest.mark.parametrize(
    "options",
    [
        {"separator": ";;"},
        {"decimal": ";"},
        {"date_order": "day"},
        {"header_line": 0},
        {"encoding": "klingon"},
        {"table": "t", "query": "SELECT 1"},
        {"table": 3},
    ],
)
def test_bad_options(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        ReadOptions(**options)


@pytest.mark.parametrize(
    "above", ["Rows to delete\n", 'Report\n""\n', "# Made: 2024-05-01\n# By: QA\n", "sep=,\n"]
)
def test_a_title_above_a_list_of_ids(read, write, above):
    assert read(write(above + "ID\n17\n42\n43\n"), named=["id"]).columns == {"id": [17, 42, 43]}


@pytest.mark.parametrize("text", ["id\n17\n42\n\n\n", "id\n\n17\n \n42", 'ID\r\n17\r\n""\r\n42\r\n'])
def test_blank_lines_in_a_list_of_ids(read, write, text):
    assert read(write(text), named=["id"]).columns == {"id": [17, 42]}
