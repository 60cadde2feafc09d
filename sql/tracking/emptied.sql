-- Names the kept slices that once had rows, and have none now.
SELECT name FROM {{ schema }}.tracked_slices WHERE name IS NOT NULL
GROUP BY name HAVING max(size) > 0 AND arg_max(size, run_id) = 0
