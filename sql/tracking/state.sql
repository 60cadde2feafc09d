-- Reads the slices of the last run and the leading ones of the runs before, and the kept slices, which have no run.
SELECT run_id, {{ columns | map("identifier") | join(", ") }} FROM {{ schema }}.tracked_slices
WHERE run_id > {{ run_id - runs }} AND (run_id = {{ run_id }} OR rank <= {{ ranks }})
UNION ALL BY NAME
SELECT * FROM {{ schema }}.kept_slices
