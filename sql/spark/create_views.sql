-- Drops rows that an earlier load kept in the database, and starts an empty log of changes.
DROP VIEW IF EXISTS {{ schema }}.data;
DROP TABLE IF EXISTS {{ schema }}.loaded;
DROP TABLE IF EXISTS {{ schema }}.error_deltas;
DROP TABLE IF EXISTS {{ schema }}.windows;
CREATE OR REPLACE TABLE {{ schema }}.row_deltas (run_id BIGINT, operation VARCHAR, id {{ id_type }}, "rows" BIGINT);
CREATE OR REPLACE VIEW {{ schema }}.deltas AS SELECT * FROM row_deltas
