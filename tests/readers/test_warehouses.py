"""Extracts as warehouses, lakes and prediction services write them."""

import gzip
import json
from datetime import UTC, datetime, time
from decimal import Decimal

import deltalake
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import sqlslice
from sqlslice.errors import DataError
from sqlslice.readers import open_data

MOMENT = datetime(2024, 3, 25, 8, 37, tzinfo=UTC)


@pytest.fixture
def parquet(write):
    def parquet(name, **columns):
        pl.DataFrame(columns).write_parquet(path := write("", name))
        return path

    return parquet


@pytest.mark.parametrize("as_file", [False, True])
def test_conditions_see_nan(session, parquet, as_file):
    path = parquet("data.parquet", x=[1.0, float("nan"), 3.0, None])
    counts = {"isnan(x)": 1, "x >= 2 AND NOT isnan(x)": 1, "x > 5": 1, "x IS NULL OR isnan(x)": 2}
    with open_data(session, path if as_file else pl.read_parquet(path)) as extract:
        for condition, count in counts.items():
            assert (
                len(session.rows("execution/select", relation=extract.relation, condition=condition)) == count
            )


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_parts_of_any_name_are_read_once_and_the_rest_is_named(read, parquet, write, tmp_path, pattern):
    names = ["000000_0", "a.parquet.gzip", "b.snappy.parquet", "more/part-1.c000", "part-0.parquet"]
    for number, name in enumerate(names):
        parquet(name, a=[number])
    parquet("_temporary/0/part-0.parquet", a=[9])
    pd.DataFrame().to_parquet(tmp_path / "bare.parquet")
    (tmp_path / "same.parquet").symlink_to(tmp_path / "part-0.parquet")
    others = {
        "_SUCCESS": "",
        ".part-0.parquet.crc": "x",
        "empty.parquet": "",
        "notes.md": "x",
        "manifest": "{}",
        "VERSION": "2",
    }
    for name, content in others.items():
        write(content, name)
    found = read(tmp_path / pattern)
    assert found.columns == {"a": [0, 1, 2, 3, 4]}
    assert all(
        name in found.notes[0]
        for name in [*others, "bare.parquet", "same.parquet", "_temporary/0/part-0.parquet"]
    )


def test_a_glob_passes_over_temporary_files_unless_it_names_them(read, parquet, tmp_path):
    parquet("p=1/a.parquet", a=[1])
    parquet("_temporary/p=1/a.parquet", a=[2])
    assert read(tmp_path / "**/*.parquet").columns == read(tmp_path / "p=*").columns == {"a": [1], "p": [1]}
    assert read(tmp_path / "_temp*/*/*.parquet").columns["a"] == [2]


@pytest.mark.parametrize("text", ["a|b\n1|x\n", '{"a": 1, "b": "x"}\n'])
def test_compressed_parts_without_an_extension(read, write, tmp_path, text):
    for number, content in enumerate([text, "", text]):
        write(gzip.compress(content.encode()), f"000{number}_part_00.gz")
    assert read(tmp_path).columns == {"a": [1, 1], "b": ["x", "x"]}
    assert read(tmp_path / "0000_part_00.gz").columns == {"a": [1], "b": ["x"]}


def test_a_file_beside_its_compressed_copy(read, write, tmp_path):
    write(gzip.compress(write("a\n1\n", "a.csv").read_bytes()), "a.csv.gz")
    with pytest.raises(DataError, match=r"a\.csv and .*a\.csv\.gz"):
        read(tmp_path)


def test_a_delta_table_gives_its_current_rows(read, tmp_path):
    for numbers in ([1, 2], [3, 4]):
        rows = pa.table({"a": numbers, "shop": ["007", "7"]})
        deltalake.write_deltalake(tmp_path / "t", rows, mode="overwrite", partition_by=["shop"])
    for address in (tmp_path / "t", f"file:{tmp_path}/t/", (tmp_path / "t").as_uri()):
        assert sorted(zip(*read(address).columns.values(), strict=True)) == [(3, "007"), (4, "7")]
    for part in ("", "t/shop=7", "t/**/*.parquet", "*/*/*.parquet"):
        with pytest.raises(DataError, match=r"Delta table .*/t, .*Give that folder"):
            read(tmp_path / part)


@pytest.mark.parametrize("part", ["", "data", "data/*.parquet"])
@pytest.mark.parametrize(
    ("kind", "marker"), [("Iceberg", "metadata/00001-a.metadata.json"), ("Hudi", ".hoodie/hoodie.properties")]
)
def test_other_table_formats_are_refused_by_name(read, parquet, write, tmp_path, kind, marker, part):
    parquet("data/a.parquet", a=[1])
    write("{}", marker)
    with pytest.raises(DataError, match=kind):
        read(tmp_path / part)


def test_a_column_named_file_index(read, parquet, tmp_path):
    parquet("p=a/0.parquet", File_Index=[1])
    parquet("p=b/0.parquet", File_Index=[0])
    assert read(tmp_path).columns == {"File_Index": [1, 0], "p": ["a", "b"]}


def test_an_unnamed_pandas_index_is_no_column(read, tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 3]}, index=[5, 5, 7])
    frame.to_parquet(tmp_path / "1.parquet")
    assert read(tmp_path).columns == read(pa.table(frame)).columns == read(frame).columns
    frame.reset_index(drop=True).to_parquet(tmp_path / "2.parquet")
    assert read(tmp_path).columns == {"a": [1, 2, 3] * 2}


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-25 00:37:00.000 -0800",
        "2024-03-25 08:37:00.000 Z",
        "2024-03-25 00:37:00 -0800",
        "2024-03-25T14:07+05:30",
        "2024-03-25 08:37:00 UTC",
        "2024/03/25 09:37:00 +01",
        "03/25/2024 12:37:00 AM -08:00",
        "25 Mar 2024 00:37:00 -0800",
    ],
)
def test_times_keep_their_offset(read, write, cell):
    assert read(write(f"n,t\n1,{cell}\n2,2024-03-25T08:37:00Z\n")).columns["t"] == [MOMENT] * 2


def test_backslashes_of_spark_and_snowflake(read, write):
    found = read(write('n,text\n1,"say \\"hi\\", Jo"\n\\\\N,\\\\N\n\\N,c:\\d\n'))
    assert found.columns == {"n": [1, None, None], "text": ['say "hi", Jo', None, "c:\\d"]}
    assert read(write('n,text\n1,"c:\\"\n2,"a ""b"""\n(2 rows)\n')).columns["text"] == ["c:\\", 'a "b"']


@pytest.mark.parametrize(
    ("values", "digits", "kind"),
    [
        ([1, 999], 3, "BIGINT"),
        ([10**18 + 1, 10**18 + 2], 38, "BIGINT"),
        ([10**25 + 1, 10**25 + 2], 38, "VARCHAR"),
        ([1, 10**25], 38, "DECIMAL(38,0)"),
    ],
)
def test_whole_decimals_stay_apart(read, parquet, values, digits, kind):
    found = read(parquet("data.parquet", x=pl.Series(map(Decimal, values), dtype=pl.Decimal(digits, 0))))
    assert (found.types["x"], list(map(int, found.columns["x"]))) == (kind, values)


def test_later_decimals_may_be_wider(tmp_path):
    def rows(first, digits):
        return duckdb.sql(
            f"SELECT range::DECIMAL({digits}, 0) AS id, (range / 2)::DECIMAL({digits + 1}, 1) AS price, "
            f"range % 2 AS e FROM range({first}, {first + 50})"
        )

    with sqlslice.connect() as db:
        db.load(rows(100, 3), error="e", id="id")
        assert db.update(insert=rows(5000, 4)).rows == 100


def test_new_types_become_those_that_duckdb_1_knows(read, parquet):
    zoned = (pl.Series([MOMENT]).dt.epoch("ns") + 999).cast(pl.Datetime("ns", "UTC"))
    frame = pl.DataFrame({"at": zoned, "clock": [time(8, 37)]}).with_columns(both=pl.struct("at", "clock"))
    for data in (frame, parquet("data.parquet", **frame.to_dict())):
        found = read(data)
        assert (found.columns["at"], found.columns["clock"]) == ([MOMENT], [time(8, 37)])
        assert "_NS" not in str(found.types)
        assert read(data, types=found.types).columns == found.columns


@pytest.mark.parametrize("kind", ["own", "file", "parquet"])
def test_variants_and_collations_are_stored_as_plain_text(tmp_path, kind):
    with duckdb.connect(tmp_path / "source.duckdb") as source:
        source.execute("CREATE TABLE t (c VARCHAR COLLATE NOCASE, v VARIANT, e INTEGER)")
        source.execute("INSERT INTO t SELECT if(range % 2, 'a', 'A'), {'k': 1}, range % 2 FROM range(200)")
        source.execute(f"COPY t TO '{tmp_path}/t.parquet'")
    data = {"own": None, "file": tmp_path / "source.duckdb", "parquet": tmp_path / "t.parquet"}[kind]
    with sqlslice.connect(tmp_path / ("source.duckdb" if kind == "own" else "new.duckdb")) as db:
        db.load(data, error="e", **({} if kind == "parquet" else {"table": '"main"."t"'}))
        result = db.find()
        assert result.slices["size"][0] == 100
        assert len(db.sql(f"FROM sqlslice.data WHERE {result.where(1)}")) == 100


def test_json_strings_are_typed_like_cells(read, write):
    rows = [
        {"n": "12", "zip": "007", "price": "1.5", "doc": {"n": "3", "zip": "007", "day": "01-02-24", "x": 1}},
        {"n": "-4", "zip": "12", "price": "2", "doc": {"n": "4", "zip": "12", "x": "a", "none": None}},
    ]
    found = read(write("\n".join(map(json.dumps, rows)), "data.json"))
    assert found.columns == {
        "n": [12, -4],
        "zip": ["007", "12"],
        "price": [1.5, 2],
        "doc": [
            {"n": 3, "zip": "007", "day": "01-02-24", "x": "1", "none": None},
            {"n": 4, "zip": "12", "day": None, "x": "a", "none": None},
        ],
    }


@pytest.mark.parametrize("indent", [None, 1])
def test_the_array_inside_a_json_object(read, write, indent):
    rows, columns = [{"a": 1, "b": "é"}, {"a": 2, "b": "y"}], {"a": [1, 2], "b": ["é", "y"]}

    def saved(document):
        return write(json.dumps(document, indent=indent), "data.json")

    assert read(saved({"model": "m", "tags": ["x"], "examples": rows})).columns == columns
    both = saved({"runs": [{"seed": 1}], "samples": {"task": rows}})
    assert read(both, named=["A"]).columns["b"] == columns["b"]
    with pytest.raises(DataError, match=r"'runs' and 'samples\.task'"):
        read(both)
    assert read(saved({"id": 7, "turns": rows}), named=["id"]).columns == {"id": [7], "turns": [rows]}


def test_a_title_above_json_lines(read, write):
    found = read(write('[INFO] run 7\n\n{"a": 1}\n{"a": 2}\n', "data.jsonl"))
    assert found.columns == {"a": [1, 2]}
    assert "run 7" in found.notes[0]
    with pytest.raises(DataError, match="line 3"):
        read(write('run 7\n{"a": 1}\n{"a": }\n', "data.jsonl"))


def test_a_repeated_name_is_refused_only_if_it_is_needed(read, write):
    for data in (write("e,n,N\n1,2,3\n"), pd.DataFrame([[1, 2, 3]], columns=["e", "n", "N"])):
        found = read(data, named=["e"])
        assert found.columns == {"e": [1], "n_2": [2], "N_3": [3]}
        assert "n_2, N_3" in found.notes[0]
        with pytest.raises(DataError, match="Duplicate"):
            read(data, named=["e", "n"])
