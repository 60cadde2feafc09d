-- Says whether each id is above the one before it, and counts the rows and those whose id the table has.
{% set key = id | identifier %}
SELECT
    coalesce(bool_and(id IS NOT NULL AND coalesce(id > previous, true)), true),
    count(*),
{% if table %}
    (SELECT count(*) FROM {{ table }} AS t JOIN {{ relation }} AS g ON t.{{ key }} = g.{{ key }})
{% else %}
    0
{% endif %}
FROM (SELECT {{ key }} AS id, lag({{ key }}) OVER () AS previous FROM {{ relation }})
