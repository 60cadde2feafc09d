-- Shows the rows that count, and starts an empty log of changes to them.
{% if flag %}
-- A client would read the condition in its own time zone, so each row stores the answer.
CREATE OR REPLACE TABLE {{ schema }}.loaded AS SELECT *, {{ condition }} AS {{ flag }} FROM {{ schema }}.loaded;
CREATE OR REPLACE VIEW {{ schema }}.data AS SELECT * EXCLUDE ({{ flag }}) FROM loaded WHERE {{ flag }};
{% else %}
CREATE OR REPLACE VIEW {{ schema }}.data AS
SELECT * FROM loaded{{ " WHERE " ~ condition if condition else "" }};
{% endif %}
{% set logged = "run_id BIGINT, operation VARCHAR, id " ~ id_type ~ ", error DOUBLE, previous_error DOUBLE" ~ (", mass DOUBLE, previous_mass DOUBLE" if masses else "") %}
DROP TABLE IF EXISTS {{ schema }}.windows;
CREATE OR REPLACE TABLE {{ schema }}.row_deltas ({{ logged }}, "row" {{ row_type }});
-- Apart, because a NULL row costs as much to write as a whole one.
CREATE OR REPLACE TABLE {{ schema }}.error_deltas ({{ logged }});
CREATE OR REPLACE VIEW {{ schema }}.deltas AS SELECT * FROM row_deltas UNION ALL SELECT *, NULL FROM error_deltas
