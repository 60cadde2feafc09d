-- Reads the revision of the stored dataset, and its definition unless that revision is known already.
SELECT revision, CASE WHEN revision <> {{ known | literal }} THEN state END FROM {{ schema }}.meta
