-- Gives the runs of format version 1 their tracked slices. There, a finding is known by its condition alone.
WITH days AS (SELECT run_id, CAST(started_at AS DATE) AS first_day FROM {{ schema }}.runs),
slices AS (
    SELECT
        run_id, 0 AS finding_id, NULL AS rank, 'all rows' AS description, 'true' AS "where",
        min(run_id) OVER (PARTITION BY load_id) AS first_run, "rows" AS size, "rows" * error_mean AS error_sum,
        NULL AS error_max
    FROM {{ schema }}.runs
    UNION ALL
    SELECT run_id, dense_rank() OVER (ORDER BY first_run, "where"), rank, description, "where", first_run, size, error_sum, error_max
    FROM (SELECT *, min(run_id) OVER (PARTITION BY "where") AS first_run FROM {{ schema }}.top_slices)
)
SELECT
    slices.* EXCLUDE (error_max), NULL::VARCHAR AS name, first_day, size::DOUBLE AS mass, error_sum AS magnitude,
    error_sum * error_max AS error_squares, -- an upper bound
    size::DOUBLE AS mass_squares, error_sum AS products
FROM slices JOIN days ON days.run_id = slices.first_run
