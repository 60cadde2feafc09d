-- Counts the given ids that are missing or repeated, and that the table has or lacks against expectation.
{% set key = id | identifier %}
SELECT
    CASE
        WHEN given.id IS NULL THEN 'missing'
        WHEN given.copies > 1 THEN 'repeated'
{% if table %}
        WHEN stored.id IS {{ "" if expected else "NOT " }}NULL THEN '{{ "unknown" if expected else "taken" }}'
{% endif %}
    END AS problem,
    sum(given.copies)::BIGINT,
    min(given.id)::VARCHAR
FROM (SELECT {{ key }} AS id, count(*) AS copies FROM {{ relation }} GROUP BY 1) AS given
{% if table %}
LEFT JOIN (SELECT t.{{ key }} AS id FROM {{ table }} AS t SEMI JOIN {{ relation }} AS g ON t.{{ key }} = g.{{ key }}) AS stored
    ON given.id = stored.id
{% endif %}
GROUP BY 1
ORDER BY 1 NULLS LAST
