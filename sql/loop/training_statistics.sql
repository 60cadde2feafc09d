-- Gives the share of training rows that repeat another's values, the number of targets, and whether all are whole.
{% import "loop/_rows.sql" as rows %}
{% set target = layout.target | identifier %}
SELECT 1 - count(DISTINCT {{ rows.content(layout) }}) / count(*), count(DISTINCT {{ target }}),
    {{ "bool_and(" ~ target ~ " = floor(" ~ target ~ "))" if layout.types[layout.target] == "DOUBLE" else "true" }}
FROM {{ schema }}.loop_rows
WHERE sqlslice_part = 'train'
