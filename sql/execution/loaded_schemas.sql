-- Lists the schemas of this database into which sqlslice has loaded rows.
SELECT schema_name FROM duckdb_tables()
WHERE database_name = current_database() AND table_name = 'slice_sums'
ORDER BY schema_name
