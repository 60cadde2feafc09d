-- Blanks the listed slices that have one of the conditions. The comment keeps their `where` unique.
{% set named = '"where" IN (' ~ (conditions | map("literal") | join(", ") or "NULL") ~ ")" %}
UPDATE {{ schema }}.top_slices
SET description = '(forgotten)', "where" = format('false /* run {}, rank {} */', run_id, rank)
WHERE (run_id, rank) IN (SELECT (run_id, rank) FROM {{ schema }}.contributions WHERE {{ named }});
UPDATE {{ schema }}.tracked_slices AS t SET description = s.description, "where" = s."where"
FROM {{ schema }}.top_slices AS s WHERE t.run_id = s.run_id AND t.rank = s.rank;
-- Slices that had just left a list go, and so do kept ones whose rows have all been deleted.
DELETE FROM {{ schema }}.kept_slices WHERE name IN ({{ emptied | map("literal") | join(", ") or "NULL" }});
DELETE FROM {{ schema }}.tracked_slices AS t
WHERE rank IS NULL AND finding_id IS DISTINCT FROM 0 AND NOT EXISTS (FROM {{ schema }}.kept_slices AS k WHERE k.name = t.name);
UPDATE {{ schema }}.contributions SET description = '(forgotten)', "where" = 'false' WHERE {{ named }};
-- The largest error of an earlier run may be that of a deleted row.
{% set last_run = "(SELECT max(run_id) FROM " ~ schema ~ ".runs)" %}
UPDATE {{ schema }}.top_slices SET error_max = NULL WHERE run_id < {{ last_run }};
-- Without the log, only the last run's rows can still be measured: it begins a new load.
UPDATE {{ schema }}.runs SET load_id = {{ load_id }} WHERE run_id = {{ last_run }} AND load_id = {{ load_id - 1 }};
DELETE FROM {{ schema }}.run_predicates
