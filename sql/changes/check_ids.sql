-- Counts the given rows by what is wrong with their id, with the first such id.
{% from "changes/_keys.sql" import known_ids %}
{% set columns = key | join(", ") %}
SELECT
    CASE
        WHEN {{ key | join(" IS NULL OR ") }} IS NULL THEN 'missing'
        WHEN sqlslice_copies > 1 THEN 'repeated'
{% if stored %}
        WHEN sqlslice_known THEN 'taken'
        ELSE 'unknown'
{% endif %}
    END,
    CAST(sum(sqlslice_copies) AS BIGINT),
    CAST(min(({{ columns }})) AS STRING)
FROM (SELECT {{ columns }}, count(*) AS sqlslice_copies FROM {{ given }} AS g GROUP BY {{ columns }}) AS g
{% if stored %}
LEFT JOIN (
    SELECT DISTINCT {{ columns }}, true AS sqlslice_known
    FROM {{ known_ids(key, stored, without, also) }} AS known SEMI JOIN {{ given }} AS g USING ({{ columns }})
) AS known USING ({{ columns }})
{% endif %}
GROUP BY 1
