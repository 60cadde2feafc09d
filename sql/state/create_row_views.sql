-- Shows the rows that count, and starts an empty log of changes to them.
CREATE OR REPLACE VIEW {{ schema }}.data AS
SELECT * FROM loaded{{ " WHERE " ~ condition if condition else "" }};
CREATE OR REPLACE TABLE {{ schema }}.deltas (
    run_id BIGINT, operation VARCHAR, id {{ types[id] if id else "BIGINT" }}, error DOUBLE, previous_error DOUBLE,
    "row" STRUCT({% for name, type in types.items() %}{{ name | identifier }} {{ type }}{{ ", " if not loop.last }}{% endfor %})
)
