from polars.testing import assert_frame_equal

import sqlslice
from tests.search.test_measures import predictions


def test_audit_and_measure_give_what_they_do_on_duckdb(in_spark):
    frame = predictions(0, 3000, classes=True)
    options = {"label": "y", "prediction": "p", "baseline": "old", "weight": "w", "id": "id"}
    expected = sqlslice.audit(frame, **options).findings
    assert expected["fault"].any()
    with sqlslice.connect() as db:
        db.load(in_spark(frame), **options)
        assert_frame_equal(db.audit().findings, expected)
        assert_frame_equal(db.measure(by="a"), sqlslice.measure(frame, by="a", **options))
