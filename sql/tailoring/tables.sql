-- Lists the tables in sqlslice's schema.
SELECT table_name
FROM duckdb_tables()
WHERE lower({{ schema | literal }}) = lower(
    '"' || replace(database_name, '"', '""') || '"."' || replace(schema_name, '"', '""') || '"'
)
