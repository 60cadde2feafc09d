-- Finds a number that a column writes both like 1.1 and like 1.10.
SELECT rtrim(cell, '0') AS short
FROM (SELECT {{ column | identifier }} AS cell FROM {{ relation }})
WHERE regexp_full_match(cell, '\d+\.[1-9]0?')
GROUP BY short
HAVING min(cell) <> max(cell)
ORDER BY short
LIMIT 1
