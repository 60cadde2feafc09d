-- Reads the predicates that a run combined. They are recorded only when they differ from the run's before.
SELECT feature, description, "where" FROM {{ schema }}.run_predicates
WHERE feature IS NOT NULL AND run_id = (SELECT max(run_id) FROM {{ schema }}.run_predicates WHERE run_id <= {{ run_id }})
