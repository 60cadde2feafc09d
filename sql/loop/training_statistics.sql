-- Describes the training rows: how many repeat another's values, the highest share of distinct values in a
-- column, the number of distinct targets, and whether all targets are whole numbers.
{% import "loop/_rows.sql" as rows %}
{% set target = layout.target | identifier %}
SELECT count(*) - count(DISTINCT {{ rows.content(layout) }}),
    greatest(0{% for name in layout.content %}, count(DISTINCT {{ name | identifier }}){% endfor %}) / count(*),
    count(DISTINCT {{ target }}),
    {{ "bool_and(" ~ target ~ " = floor(" ~ target ~ "))" if layout.types[layout.target] == "DOUBLE" else "true" }}
FROM {{ schema }}.loop_rows
WHERE sqlslice_part = 'train'
