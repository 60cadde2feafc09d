-- Lists the conditions whose gains are measured, each with the first round that bought rows with it known.
SELECT "where", min(description), min(round)
FROM (
    SELECT "where", description, found_in + 1 AS round, slice FROM {{ schema }}.loop_slices
    UNION ALL SELECT "where", description, round, NULL FROM {{ schema }}.loop_forecasts WHERE "where" <> 'true'
)
GROUP BY "where"
ORDER BY min(slice), "where"
