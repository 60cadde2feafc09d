-- Lists the tables in sqlslice's schema.
SELECT table_name FROM duckdb_tables()
WHERE database_name = current_database()
    AND lower('"' || replace(database_name, '"', '""') || '"."' || replace(schema_name, '"', '""') || '"')
        = lower({{ schema | literal }})
