import polars as pl

from sqlslice import demo


def test_the_sample_is_small_and_credited():
    assert demo.flights().stat().st_size <= 1_000_000
    assert "CC0" in demo.flights().with_name("CREDIT.md").read_text()


def test_the_sample_is_a_complete_keyed_table_of_the_whole_year():
    flights = pl.read_parquet(demo.flights())
    assert flights.height > 100_000
    assert flights["id"].is_unique().all()
    assert flights.drop_nulls().height == flights.height
    assert flights["month"].n_unique() == 12


def test_no_column_gives_the_label_away():
    assert not {"dep_delay", "dep_time", "arr_time", "air_time"} & set(pl.read_parquet_schema(demo.flights()))


def test_the_predictions_beat_the_mean_and_leave_errors_to_find():
    flights = pl.read_parquet(demo.flights())
    squared_error = ((flights["arr_delay"] - flights["predicted_delay"]) ** 2).mean()
    assert 0.5 < squared_error / flights["arr_delay"].var() < 0.9
