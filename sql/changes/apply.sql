-- Logs a change and applies it to the table: first deletes, then inserts, then new errors.
{% macro fields(names) %}{{ "{" }}{% for name in names %}{{ name }}: {{ name }}{{ ", " if not loop.last }}{% endfor %}{{ "}" }}{% endmacro %}
{% set id = fields(key) if key[1:] else key[0] if key else "NULL" %}
{% set error = "CASE WHEN " ~ (condition or "true") ~ " THEN " ~ loss ~ " END" %}
{% if counts.inserted or counts.deleted %}
INSERT INTO {{ schema }}.row_deltas (run_id, operation, id, error, previous_error, "row")
SELECT
    {{ run_id }}, if(sqlslice_sign > 0, 'insert', 'delete'), {{ id }},
    if(sqlslice_sign > 0, sqlslice_error, NULL), if(sqlslice_sign < 0, sqlslice_error, NULL), {{ fields(columns) }}
FROM (SELECT *, {{ error }} AS sqlslice_error FROM {{ signed }} WHERE sqlslice_sign <> 0);
{% endif %}
{% if counts.deleted %}
DELETE FROM {{ table }} AS t USING {{ signed }} AS s
WHERE sqlslice_sign < 0{% for name in key or columns %} AND (t.{{ name }} {{ "=" if key else "IS NOT DISTINCT FROM" }} s.{{ name }}){% endfor %};
{% endif %}
{% if counts.inserted %}
INSERT INTO {{ table }}
SELECT {{ columns | join(", ") }}{{ ", " ~ condition if flag else "" }} FROM {{ signed }} WHERE sqlslice_sign > 0;
{% endif %}
{% if counts.rescored %}
UPDATE {{ table }} AS t
SET {% for name in scores + ([flag] if flag else []) %}{{ name }} = s.{{ name }}{{ ", " if not loop.last }}{% endfor %}

FROM (SELECT *{{ ", " ~ condition ~ " AS " ~ flag if flag else "" }} FROM {{ signed }}) AS s
WHERE sqlslice_sign = 0{% for name in key %} AND t.{{ name }} = s.{{ name }}{% endfor %};
INSERT INTO {{ schema }}.error_deltas (run_id, operation, id, error, previous_error)
SELECT {{ run_id }}, 'rescore', {{ id }}, sqlslice_error, {{ error }}
FROM (
    SELECT * REPLACE ({% for name in scores %}sqlslice_old_{{ loop.index }} AS {{ name }}{{ ", " if not loop.last }}{% endfor %})
    FROM (SELECT *, {{ error }} AS sqlslice_error FROM {{ signed }} WHERE sqlslice_sign = 0)
);
{% endif %}
