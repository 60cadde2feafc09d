import gzip
import subprocess
import sys
import tempfile
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

import sqlslice
from sqlslice.errors import DataError, OptionError

WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "xlsx": pl.DataFrame.write_excel,
}
every_format = pytest.mark.parametrize("suffix", WRITERS)


@pytest.fixture
def save(write):
    def save(name, **columns):
        path = write("", name)
        WRITERS[path.suffix[1:]](pl.DataFrame(columns), path)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return tmp_path / "book.xlsx"

    return workbook


@every_format
def test_formats_agree(read, save, suffix):
    columns = {
        "id": [1, 2, None],
        "zip": ["00123", "50667", None],
        "text": ["None", "NA", "nan"],
        "share": [0.123456789012, None, 2.0],
        "day": [date(2024, 1, 2), None, date(2024, 3, 4)],
        "time": [datetime(2024, 1, 2, 3, 4), None, datetime(2024, 3, 4)],
        "ok": [True, None, False],
    }
    found = read(save(f"data.{suffix}", **columns))
    assert found.columns == columns
    assert " ".join(found.types.values()) == "BIGINT VARCHAR VARCHAR DOUBLE DATE TIMESTAMP BOOLEAN"


@every_format
def test_a_path_that_looks_like_a_glob(read, save, suffix):
    save(f"d1.{suffix}", a=[1])
    assert read(save(f"d[1].{suffix}", a=[2])).columns == {"a": [2]}


@every_format
def test_a_folder_above_the_data_is_no_partition(read, save, suffix):
    assert read(save(f"a=b/c=d/data.{suffix}", a=[1])).columns == {"a": [1]}


@every_format
def test_a_glob_is_matched_by_name_and_typed_as_a_whole(read, save, tmp_path, suffix):
    save(f"1.{suffix}", a=[1], b=["x"])
    save(f"2.{suffix}", B=["y"], a=[1.5])
    assert read(tmp_path / f"*.{suffix}").columns == {"a": [1, 1.5], "b": ["x", "y"]}


@every_format
def test_a_partitioned_folder(read, save, write, tmp_path, suffix):
    save(f"year=2023/shop=007/part.{suffix}", a=[1])
    save(f"year=2024/shop=__HIVE_DEFAULT_PARTITION__/part.{suffix}", a=[2])
    save(f"_temporary/part.{suffix}", a=[3])
    write("", "_SUCCESS")
    assert read(tmp_path).columns == {"a": [1, 2], "year": [2023, 2024], "shop": ["007", None]}


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx"])
def test_files_with_other_columns(read, save, tmp_path, suffix):
    save(f"1.{suffix}", a=[1], b=[1])
    save(f"2.{suffix}", a=[1], c=[1])
    with pytest.raises(DataError, match=r"different columns.*'b', 'c'"):
        read(tmp_path)


def test_parquet_files_with_other_types(read, save, tmp_path):
    save("1.parquet", a=[1])
    save("2.parquet", a=["x"])
    with pytest.raises(DataError, match=r"'a' is BIGINT in .*1\.parquet"):
        read(tmp_path)


def test_parquet_files_with_nested_empty_and_wider_columns(read, save, tmp_path):
    save("1.parquet", s=[{"a": "x", "b": [1]}], a=[1], b=[None])
    save("2.parquet", b=["y"], a=[1.5], s=[{"a": "z", "b": [2]}])
    columns = read(tmp_path).columns
    assert (columns["a"], columns["b"]) == ([1, 1.5], [None, "y"])


def test_the_broken_one_of_several_parquet_files_is_named(read, save, write, tmp_path):
    save("1.parquet", a=[1])
    write("PAR1 and no more", "2.parquet")
    with pytest.raises(DataError, match=r"2\.parquet"):
        read(tmp_path)


def test_parquet_loads_no_other_reader(save):
    program = (
        "import sys, sqlslice; sqlslice.find(sys.argv[1], error='e'); "
        "print(*(name.rpartition('.')[2] for name in sys.modules if name.startswith('sqlslice.readers.')))"
    )
    command = [sys.executable, "-c", program, save("data.parquet", a=["x", "y"], e=[0, 1])]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert loaded & {"parquet", "delimited", "excel", "json_lines", "plain_text", "inference"} == {"parquet"}


@pytest.mark.parametrize("encoding", [None, "UTF-8", "utf8", "utf-8-sig"])
def test_json_with_a_byte_order_mark(read, write, encoding):
    assert read(write('{"a": "é"}'.encode("utf-8-sig"), "a.jsonl"), encoding=encoding).columns == {"a": ["é"]}


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_duplicate_names(read, save, suffix):
    with pytest.raises(DataError, match="Duplicate"):
        read(save(f"data.{suffix}", a=[1], A=[2]))


@pytest.mark.parametrize("content", ["", "{broken"])
@pytest.mark.parametrize("name", ["data.parquet", "data.xlsx", "data.jsonl", "data.pdf", "data.csv.gz"])
def test_an_unreadable_file_is_named(read, write, name, content):
    with pytest.raises(DataError, match=name):
        read(write(content, name))


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", "absent/data.parquet", "."])
def test_a_missing_file(read, tmp_path, name):
    with pytest.raises(DataError, match="no data file"):
        read(tmp_path / name)


@pytest.mark.parametrize("path", ["", "a\0b", "x" * 5000], ids=["empty", "nul", "long"])
def test_an_unusable_path(read, path):
    with pytest.raises(DataError, match="path"):
        read(path)


def test_json_is_typed_on_all_rows(read, write):
    text = '{"a": 1, "b": 1, "c": 1, "d": "12"}\n' * 30_000 + '{"a": 1.6, "b": "007", "c": "NA", "e": [1]}\n'
    columns = read(write(gzip.compress(text.encode()), "data.jsonl.gz")).columns
    assert [values[0] for values in columns.values()] == [1, "1", 1, 12, None]
    assert [values[-1] for values in columns.values()] == [1.6, "007", None, None, [1]]


def test_a_broken_json_line_is_named(read, write):
    with pytest.raises(DataError, match="line 2"):
        read(write('{"a": 1}\n{"a": }\n{"a": 3}\n', "data.jsonl"))


def test_json_dates_are_not_guessed(read, write):
    with pytest.raises(DataError, match="date_order"):
        read(write('{"a": "01-02-24"}\n', "data.jsonl"))


def test_a_sheet_with_a_title_and_margins(read, workbook):
    rows = [
        [],
        [None, "Audit"],
        [],
        [None, "a", 2024],
        [None, 1, 0.123456789012],
        [],
        [None, 2, "?"],
        [None, "2 rows"],
    ]
    assert read(workbook(one=rows)).columns == {
        "a": [1, 2],
        "2024": [pytest.approx(0.123456789012, 1e-8), None],
    }


def test_late_text_in_a_sheet(read, workbook):
    assert read(workbook(one=[["a"], *[[1]] * 2000, ["x"]])).columns["a"][-2:] == ["1", "x"]


def test_choosing_a_sheet(read, workbook):
    path = workbook(empty=[], first=[["a"], [1]], second=[["b"], [2]])
    for choice in ({"sheet": "Second"}, {"sheet": "3"}, {"named": ["b"]}):
        assert read(path, **choice).columns == {"b": [2]}
    with pytest.raises(DataError, match=r"'first', 'second'.*sheet"):
        read(path)
    with pytest.raises(OptionError, match="Did you mean 'second'"):
        read(path, sheet="secnd")


def test_no_temporary_file_stays(read, write, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    read(write("Title\n\na,b\n1,2\n(1 row)\n"))
    with pytest.raises(DataError):
        read(write("a,b\n1,2\n3\n"))
    assert list(scratch.iterdir()) == []


def test_parquet_statistics_with_nan_bounds_hide_no_rows():
    """Older polars wrote NaN as the bounds of a row group, which a filter must not trust."""
    path = Path(__file__).parents[1] / "fixtures/nan_bounds.parquet"
    assert sqlslice.find(path, error="e", filter="x < 3.5").rows == 100
