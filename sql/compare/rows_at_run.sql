-- Rebuilds some columns and the error of the rows as they were at a run, by undoing all later changes.
WITH later AS NOT MATERIALIZED (SELECT * FROM {{ schema }}.deltas WHERE run_id > {{ run_id }})
{% set names = key | map("identifier") | list %}
{% macro logged(operation) %}
SELECT {% for name in columns %}"row".{{ name | identifier }}, {% endfor %}coalesce(error, previous_error)
FROM later WHERE operation = '{{ operation }}'
{% endmacro %}
{% macro id(table) %}{{ "row" if key[1:] }}({{ table }}.{{ names | join(", " ~ table ~ ".") }}){% endmacro %}
{% if not key %}
(SELECT * FROM {{ current }} UNION ALL {{ logged("delete") }})
EXCEPT ALL
{{ logged("insert") }}
{% else %}
, first_delete AS (
    SELECT {% for name in columns %}"row".{{ name | identifier }}{{ ", " if not loop.last }}{% endfor %}

    FROM later WHERE operation = 'delete'
    QUALIFY run_id = min(run_id) OVER (PARTITION BY later.id)
), candidates AS MATERIALIZED (
    SELECT * FROM (
        SELECT * FROM {{ current }} ANTI JOIN first_delete USING ({{ names | join(", ") }})
        UNION ALL BY NAME
        SELECT * FROM first_delete
    )
    -- Rows outside the slices need no error, and a retrained model has logged one for every row.
    WHERE ({{ conditions | join(") OR (") }})
), first_change AS (
    -- In one run, deletes come first, then inserts, then new errors. An insert has no previous error.
    SELECT id, arg_min_null(previous_error, 3 * run_id + list_position(['delete', 'insert', 'rescore'], operation)) AS error
    FROM later WHERE id IN (SELECT {{ id("candidates") }} FROM candidates) GROUP BY id
)
SELECT r.* REPLACE (CASE WHEN c.id IS NULL THEN r.sqlslice_error ELSE c.error END AS sqlslice_error)
FROM candidates AS r LEFT JOIN first_change AS c ON {{ id("r") }} = c.id
{% endif %}
