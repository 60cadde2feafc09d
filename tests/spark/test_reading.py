import polars as pl
import pytest

import sqlslice.spark


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_parquet(path)


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet"])
def test_a_folder_gives_the_rows_that_it_gives_without_spark(spark, tmp_path, pattern):
    save(tmp_path / "year=2023/shop=007/0.parquet", a=[1], __index_level_0__=[5])
    save(tmp_path / "year=2024/shop=7/0.parquet", a=[2])
    save(tmp_path / "_temporary/year=2024/shop=7/0.parquet", a=[2])
    frame = sqlslice.spark.read(None, f"{tmp_path}/{pattern}")
    assert sorted(map(tuple, frame.collect())) == [(1, 2023, "007"), (2, 2024, "7")]


def test_files_in_plain_subfolders_are_read(spark, tmp_path):
    for name in ("0.parquet", "more/000000_0"):
        save(tmp_path / name, a=[1])
    assert sqlslice.spark.read(None, f"file:{tmp_path}").count() == 2


@pytest.mark.parametrize(
    ("kind", "marker"),
    [("Delta", "_delta_log/0.json"), ("Hudi", ".hoodie/a"), ("Iceberg", "metadata/v1.metadata.json")],
)
def test_table_formats_are_refused_by_name(spark, tmp_path, kind, marker):
    for name in ("data/0.parquet", marker):
        save(tmp_path / name, a=[1])
    # Only Spark can list an address such as the last.
    for path in (tmp_path, f"file:{tmp_path}", f"file://{tmp_path}/data/*.parquet", f"FILE:{tmp_path}/data"):
        with pytest.raises(sqlslice.DataError, match=kind):
            sqlslice.spark.read(None, path)


def test_long_decimal_codes_stay_apart(spark, tmp_path):
    codes = pl.Series([10**18 + row % 4 for row in range(200)]).cast(pl.Decimal(38, 0))
    save(tmp_path / "0.parquet", code=codes, e=[1, 0, 0, 0] * 50)
    result = sqlslice.find(sqlslice.spark.read(None, tmp_path), error="e")
    assert result.slices["size"][0] == 50
