-- Reads the slices of the last run and the leading ones of the runs before, and the kept slices, which have no run.
SELECT
    *, (SELECT max(finding_id) FROM {{ schema }}.tracked_slices) AS highest_id,
    (SELECT load_id FROM {{ schema }}.runs WHERE run_id = {{ run_id }}) AS load_id
FROM {{ schema }}.tracked_slices
WHERE run_id > {{ run_id - runs }} AND (run_id = {{ run_id }} OR rank <= {{ ranks }})
UNION ALL BY NAME
SELECT * FROM {{ schema }}.kept_slices
