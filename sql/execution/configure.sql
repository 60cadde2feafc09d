-- Sets up one connection, counts the connections to its database, and tells whether it draws a progress bar.
-- A condition must select the same rows on every machine.
SET SESSION TimeZone = 'UTC';
SET SESSION Calendar = 'gregorian';
SET SESSION default_collation = '';
-- A mistyped name then leaves the open transaction usable.
SET SESSION default_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE';
SELECT *, current_setting('enable_progress_bar') FROM duckdb_connection_count()
