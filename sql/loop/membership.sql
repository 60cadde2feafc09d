-- Gives each training and validation row of a round its first and its current loss, and the conditions it meets.
{% import "tailoring/_rows.sql" as rows %}
SELECT sqlslice_part = 'validation', first.loss, latest.loss, {{ rows.flag_names(conditions) }}
FROM (SELECT sqlslice_row, sqlslice_part, {{ rows.flags(conditions) }} FROM {{ schema }}.loop_rows)
JOIN (FROM {{ schema }}.loop_losses WHERE round = {{ round }}) latest USING (sqlslice_row)
LEFT JOIN (FROM {{ schema }}.loop_losses WHERE round = 0) first USING (sqlslice_row)
WHERE sqlslice_part <> 'test'
ORDER BY sqlslice_row
