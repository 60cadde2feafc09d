-- Finds a value of a date column that cannot be read with the year first.
{% from "readers/text_macros.sql" import trimmed, is_missing, as_date %}
SELECT value
FROM (SELECT {{ trimmed(column | identifier) }} AS value FROM {{ source.relation }})
WHERE NOT {{ is_missing("value") }} AND {{ as_date("value", "ymd", "TIMESTAMP") }} IS NULL
LIMIT 1
