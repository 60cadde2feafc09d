-- Writes the new values of re-scored rows, and logs their errors.
UPDATE {{ table }} AS t
SET {% for name in columns %}{{ name | identifier }} = r.new_{{ loop.index }}{{ ", " if not loop.last }}{% endfor %}

FROM {{ rescored }} AS r WHERE t.{{ id | identifier }} = r.id;
INSERT INTO {{ schema }}.error_deltas (run_id, operation, id, error, previous_error)
SELECT {{ run_id }}, 'rescore', id, error, previous_error FROM {{ rescored }}
