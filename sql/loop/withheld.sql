-- Counts a source's rows that lack a target, and its copies of the rows that the loop started with.
{% import "loop/_rows.sql" as rows %}
WITH sqlslice_first AS (SELECT * FROM {{ schema }}.loop_rows WHERE sqlslice_round = 0)
SELECT count(*) FILTER (NOT {{ rows.labelled(layout) }}),
    count(*) FILTER ({{ rows.labelled(layout) }} AND {{ rows.is_copy(layout, by_content, "sqlslice_first") }})
FROM (SELECT {{ rows.cleaned(layout, found) }} FROM {{ relation }})
