import duckdb
import polars as pl
import pytest
from polars import col

import sqlslice

RIGHT = (col("p") >= 0.5) == (col("y") == 1)


@pytest.fixture
def nested(scored):
    place = pl.struct(col("region").alias("it's"))
    return scored.with_row_index("id").select(
        "id",
        data=pl.struct(place=place, target="y", tags=pl.concat_list("y")),
        out=pl.struct(score="p"),
        acc=RIGHT,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"correct": "acc"},
        {"error": "1 - ACC::INT -- länge"},
        {"error": "'é' = 'é' AND NOT \"acc\""},
        {"label": "Data.Target", "prediction": "out.score", "threshold": 0.5},
        {"label": "data.target = 1", "prediction": "round(out.score, 5) * 100", "threshold": 50},
        {"correct": "list_bool_or(list_transform(data.tags, lambda t: t = (out.score >= 0.5)::INT))"},
    ],
)
def test_fields_and_expressions(nested, options):
    result = sqlslice.find(nested, id="id", max_level=1, **options)
    assert result.error_mean == pytest.approx(1 - nested["acc"].mean())
    description, where, size = result.slices.select("description", "where", "size").row(0)
    assert description == "data.place.it's = 'west'"
    with duckdb.connect() as connection:
        assert connection.sql(f"SELECT count(*) FROM nested AS data WHERE {where}").fetchall() == [(size,)]
    assert len(result.select(nested)) == size


def test_options_name_fields_and_what_errors_read_is_no_feature(nested):
    def features(**options):
        with sqlslice.connect() as db:
            db.load(nested, id="id", **options)
            return db.table("features")["feature"].to_list()

    assert features(label="data.target", prediction="out.score + 0", ignore="acc") == ["data.place.it's"]
    assert features(correct="acc", ignore=["data.place", "out"]) == ["data.target"]
    assert features(error="out.score", features=["data", "out"], ignore="DATA.target") == ["data.place.it's"]
    assert features(correct="acc", features=["out.score"], borders={"out.score": [0.5]}) == ["out.score"]


def test_a_column_of_that_name_wins(scored):
    frame = scored.with_columns(pl.lit(2).alias("1 - p"), pl.lit(3).alias("now()"))
    assert [sqlslice.find(frame, error=name).error_mean for name in ("1 - p", "now()")] == [2, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 - regoin", "no column 'regoin' .* Did you mean 'region'"),
        ("p + qq", "no column 'qq'"),
        ("my loss", "no column 'my loss'"),
        ("1", "no column '1'"),
        ("p * random()", r"uses random\(\)"),
        ("p - avg(p)", "each row's own"),
        ("lag(p) OVER ()", "each row alone"),
        ("(FROM range(1)) + p", "each row alone"),
        ("unnest([p, p])", "each row's own"),
        ("p), (p", "Nor is it a SQL expression"),
        ("[p]", "expected numbers"),
    ],
)
def test_unusable_expressions_are_refused(scored, text, message):
    with pytest.raises(sqlslice.SqlsliceError, match=message):
        sqlslice.find(scored, error=text)


def test_correct_must_lie_between_0_and_1(scored):
    for text in ("p * 100", "p - 1"):
        with pytest.raises(sqlslice.DataError, match="from 0 to 1"):
            sqlslice.find(scored, correct=text)


def test_a_database_keeps_fields_and_expressions(nested, tmp_path):
    with sqlslice.connect(tmp_path / "a.duckdb") as db:
        db.load(nested, label="data.target", prediction="out.score * 100", threshold=50, id="id")
        first = db.find(max_level=1)
    with sqlslice.connect(tmp_path / "a.duckdb") as db:
        checked = db.check(nested.drop("acc", "id"))
        assert checked.slices["size"].to_list() == first.slices["size"].to_list()
        assert db.update(delete=range(100)).error_mean == pytest.approx(1 - nested["acc"][100:].mean())
        reversed_scores = nested[100:].select("id", out=pl.struct(score=0.9999 - col("out").struct["score"]))
        assert db.update(errors=reversed_scores).error_mean == pytest.approx(nested["acc"][100:].mean())


def test_new_values_of_correct(nested):
    with sqlslice.connect() as db:
        db.load(nested, correct="acc", id="id")
        assert db.update(errors=nested.select("id", ~col("acc"))).error_mean == pytest.approx(
            nested["acc"].mean()
        )
