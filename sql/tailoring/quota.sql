-- Evaluates a quota, to learn whether it is a condition on single rows of a relation.
SELECT ({{ quota }}
) AS matches
FROM {{ relation }}
WHERE ({{ quota }}
) IS NULL
