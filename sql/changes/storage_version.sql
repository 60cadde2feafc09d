-- Names the database, and the oldest DuckDB that can open its file.
SELECT database_name, rtrim(tags['storage_version'], '+') FROM duckdb_databases()
WHERE database_name = current_database()
