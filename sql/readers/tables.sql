-- Lists the tables and views, those that a plain name refers to first.
SELECT * FROM (
    SELECT database_name, schema_name, table_name, true AS is_stored FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, false FROM duckdb_views() WHERE NOT internal
)
ORDER BY database_name <> 'temp', database_name <> current_database(), schema_name <> current_schema(), table_name
