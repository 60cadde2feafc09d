-- Counts the given rows, their distinct ids without a NULL, and those of the ids that are known.
{% from "changes/_keys.sql" import known_ids %}
{% set id = "(" ~ key | join(", ") ~ ")" %}
SELECT count(*), count(DISTINCT CASE WHEN {{ key | join(" IS NOT NULL AND ") }} IS NOT NULL THEN {{ id }} END),
{% if stored %}
    (
        SELECT count({{ "DISTINCT " ~ id if also else "*" }})
        FROM {{ known_ids(key, stored, without, also) }} AS known JOIN {{ given }} AS g USING {{ id }}
    )
{% else %}
    0
{% endif %}
FROM {{ given }} AS g
