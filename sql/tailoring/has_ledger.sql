-- Says whether a purchase was ever recorded in the schema.
SELECT count(*) > 0
FROM duckdb_tables()
WHERE table_name = 'purchases' AND lower({{ schema | literal }}) = lower(
    '"' || replace(database_name, '"', '""') || '"."' || replace(schema_name, '"', '""') || '"'
)
