-- Counts the validation and test rows that are copies of training rows.
{% import "loop/_rows.sql" as rows %}
WITH sqlslice_training AS (SELECT * FROM {{ schema }}.loop_rows WHERE sqlslice_part = 'train')
SELECT sqlslice_part, count(*)
FROM {{ schema }}.loop_rows
WHERE sqlslice_part <> 'train' AND {{ rows.is_copy(layout, by_content, "sqlslice_training") }}
GROUP BY ALL
ORDER BY ALL DESC
