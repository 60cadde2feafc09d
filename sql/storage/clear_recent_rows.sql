-- Starts an empty table of the binned rows that slice_sums does not include yet.
CREATE OR REPLACE TABLE {{ schema }}.recent_rows (sign TINYINT, error BIGINT, codes USMALLINT[], mass BIGINT)
