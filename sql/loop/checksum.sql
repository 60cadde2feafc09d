-- Counts all rows and those with a target, and sums up the latter in any order.
{% import "loop/_rows.sql" as rows %}
SELECT count(*), count(*) FILTER ({{ rows.labelled(layout) }}),
    sum(hash({{ rows.names(layout.types) }})) FILTER ({{ rows.labelled(layout) }})
FROM (SELECT {{ rows.cleaned(layout, found) }} FROM {{ relation }})
