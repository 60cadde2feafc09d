-- Rebuilds some columns, the error and the mass of the rows as they were at a run, by undoing all later changes.
-- A row that did not count has no error.
{% set names = key | map("identifier") | list %}
{% macro logged(operation) %}
SELECT
    {% for name in columns %}"row".{{ name | identifier }}, {% endfor %}

    coalesce(error, previous_error) AS sqlslice_error, {{ "coalesce(mass, previous_mass)" if measure.mass else 1 }} AS sqlslice_mass
FROM later WHERE operation = '{{ operation }}'
{% endmacro %}
{% macro id(table) %}{{ "row" if key[1:] }}({{ table }}.{{ names | join(", " ~ table ~ ".") }}){% endmacro %}
{% macro if_counting(value) %}CASE WHEN {{ condition or "true" }} THEN {{ value }} END{% endmacro %}
WITH later AS NOT MATERIALIZED (SELECT * FROM {{ schema }}.deltas WHERE run_id > {{ run_id }}),
stored AS NOT MATERIALIZED (
    SELECT
        {% for name in columns %}{{ name | identifier }}, {% endfor %}

        {{ if_counting(measure.error) }} AS sqlslice_error,
        {{ if_counting(measure.mass) if measure.mass else "1::DOUBLE" }} AS sqlslice_mass
    FROM {{ schema }}.loaded
)
{% if unchanged %}
SELECT * FROM stored
{% elif not key %}
(SELECT * FROM stored UNION ALL {{ logged("delete") }})
EXCEPT ALL
{{ logged("insert") }}
{% else %}
, first_delete AS (
    {{ logged("delete") }}
    QUALIFY later.run_id = min(later.run_id) OVER (PARTITION BY later.id)
), candidates AS MATERIALIZED (
    SELECT * FROM (
        SELECT * FROM stored ANTI JOIN first_delete USING ({{ names | join(", ") }})
        UNION ALL
        SELECT * FROM first_delete
    )
    -- Rows outside the slices need no error, and a retrained model has logged one for every row.
    WHERE ({{ conditions | join(") OR (") }})
), first_change AS (
    -- In one run, deletes come first, then inserts, then new errors. An insert has no previous error.
    {% set order = "3 * run_id + list_position(['delete', 'insert', 'rescore'], operation)" %}
    SELECT
        id, arg_min_null(previous_error, {{ order }}) AS error,
        {{ "arg_min_null(previous_mass, " ~ order ~ ")" if measure.mass else 1 }} AS mass
    FROM later WHERE id IN (SELECT {{ id("candidates") }} FROM candidates) GROUP BY id
)
SELECT r.* REPLACE (
    CASE WHEN c.id IS NULL THEN r.sqlslice_error ELSE c.error END AS sqlslice_error,
    CASE WHEN c.id IS NULL THEN r.sqlslice_mass ELSE c.mass END AS sqlslice_mass
)
FROM candidates AS r LEFT JOIN first_change AS c ON {{ id("r") }} = c.id
{% endif %}
