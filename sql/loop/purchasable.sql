-- Keeps a source's rows that have a target and are no copy of a row that the loop has.
{% import "loop/_rows.sql" as rows %}
SELECT *
FROM (SELECT {{ rows.cleaned(layout, found) }}{{ ", " ~ own_id | identifier if own_id else "" }} FROM {{ relation }})
WHERE {{ rows.labelled(layout) }} AND NOT {{ rows.is_copy(layout, by_content, schema ~ ".loop_rows") }}
