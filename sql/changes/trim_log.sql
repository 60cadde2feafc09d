-- Notes where this run's window ends, and drops the log up to the last run whose rows have all expired.
CREATE TABLE IF NOT EXISTS {{ schema }}.windows (run_id BIGINT, newest TIMESTAMPTZ);
INSERT INTO {{ schema }}.windows VALUES ({{ run_id }}, {{ window.end }});
{% set expired = "(SELECT max(run_id) FROM " ~ schema ~ ".windows WHERE newest <= " ~ window.cutoff ~ ")" %}
{% for table in tables %}
DELETE FROM {{ schema }}.{{ table }} WHERE run_id <= {{ expired }};
{% endfor %}
-- The rows of the runs before it can no longer be rebuilt.
UPDATE {{ schema }}.runs SET load_id = NULL WHERE run_id < {{ expired }} AND load_id IS NOT NULL;
DELETE FROM {{ schema }}.windows WHERE run_id < {{ expired }}
