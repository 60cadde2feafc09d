-- Says whether each id is above the one before it, and counts the rows.
SELECT coalesce(bool_and(id IS NOT NULL AND coalesce(id > previous, true)), true), count(*)
FROM (SELECT {{ id | identifier }} AS id, lag({{ id | identifier }}) OVER () AS previous FROM {{ relation }})
