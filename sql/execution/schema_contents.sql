-- Lists the tables of a schema, and says whether its database can be written.
SELECT
    (SELECT readonly FROM duckdb_databases() WHERE database_name = current_database()),
    (SELECT list(table_name) FROM duckdb_tables()
     WHERE database_name = current_database() AND lower(schema_name) = lower({{ name | literal }})),
    (SELECT list(view_name) FROM duckdb_views()
     WHERE database_name = current_database() AND lower(schema_name) = lower({{ name | literal }})
       AND NOT internal)
