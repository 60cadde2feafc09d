-- Reads the revision of the stored dataset, and its definition unless that revision is known already.
SELECT revision, format_version, CASE WHEN revision <> {{ known | literal }} THEN state END FROM {{ schema }}.meta
