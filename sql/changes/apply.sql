-- Logs a change and applies it to the table: first deletes, then inserts, then new errors.
{% macro fields(names) %}{{ "{" }}{% for name in names %}{{ name }}: {{ name }}{{ ", " if not loop.last }}{% endfor %}{{ "}" }}{% endmacro %}
{% set id = fields(key) if key[1:] else key[0] if key else "NULL" %}
{% set logged = {"error": measure.error, "mass": measure.mass}.items() | selectattr(1) | list %}
{% macro if_counting(value) %}CASE WHEN {{ condition or "true" }} THEN {{ value }} END{% endmacro %}
{% macro with_values() %}*{% for name, value in logged %}, {{ if_counting(value) }} AS sqlslice_{{ name }}{% endfor %}{% endmacro %}
{% if counts.inserted or counts.deleted %}
INSERT INTO {{ schema }}.row_deltas
SELECT
    {{ run_id }}, if(sqlslice_sign > 0, 'insert', 'delete'), {{ id }},
{% for name, _ in logged %}
    if(sqlslice_sign > 0, sqlslice_{{ name }}, NULL), if(sqlslice_sign < 0, sqlslice_{{ name }}, NULL),
{% endfor %}
    {{ fields(columns) }}
FROM (SELECT {{ with_values() }} FROM {{ signed }} WHERE sqlslice_sign <> 0);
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
INSERT INTO {{ schema }}.error_deltas
SELECT {{ run_id }}, 'rescore', {{ id }}{% for name, value in logged %}, sqlslice_{{ name }}, {{ if_counting(value) }}{% endfor %}

FROM (
    SELECT * REPLACE ({% for name in scores %}sqlslice_old_{{ loop.index }} AS {{ name }}{{ ", " if not loop.last }}{% endfor %})
    FROM (SELECT {{ with_values() }} FROM {{ signed }} WHERE sqlslice_sign = 0)
);
{% endif %}
