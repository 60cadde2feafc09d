-- Says how far the latest round has come.
SELECT round, run_id, measured, round + 1 IN (SELECT round FROM {{ schema }}.loop_purchases)
FROM {{ schema }}.loop_models
ORDER BY round DESC
LIMIT 1
