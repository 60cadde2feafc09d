-- Sets up one connection, and counts the connections to its database.
-- A condition must select the same rows on every machine.
SET SESSION TimeZone = 'UTC';
SET SESSION Calendar = 'gregorian';
SET SESSION default_collation = '';
-- A mistyped name then leaves the open transaction usable.
SET SESSION default_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE';
-- DuckDB would draw its bar on standard output, among the results.
SET SESSION enable_progress_bar = false;
FROM duckdb_connection_count()
