-- Drops rows that an earlier load kept in the database, and starts an empty log of changes.
DROP VIEW IF EXISTS {{ schema }}.data;
DROP TABLE IF EXISTS {{ schema }}.loaded;
CREATE OR REPLACE TABLE {{ schema }}.deltas (run_id BIGINT, operation VARCHAR, id {{ id_type }}, "rows" BIGINT)
