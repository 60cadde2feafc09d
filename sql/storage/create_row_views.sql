-- Shows the rows that count, and starts an empty log of changes to them.
CREATE OR REPLACE VIEW {{ schema }}.data AS
SELECT * FROM loaded{{ " WHERE " ~ condition if condition else "" }};
{% set logged = "run_id BIGINT, operation VARCHAR, id " ~ (types[id] if id else "BIGINT") ~ ", error DOUBLE, previous_error DOUBLE" %}
CREATE OR REPLACE TABLE {{ schema }}.row_deltas (
    {{ logged }},
    "row" STRUCT({% for name, type in types.items() %}{{ name | identifier }} {{ type }}{{ ", " if not loop.last }}{% endfor %})
);
-- Apart, because a NULL row costs as much to write as a whole one.
CREATE OR REPLACE TABLE {{ schema }}.error_deltas ({{ logged }});
CREATE OR REPLACE VIEW {{ schema }}.deltas AS SELECT * FROM row_deltas UNION ALL SELECT *, NULL FROM error_deltas
