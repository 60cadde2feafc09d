-- Lists a Parquet file's fields under their stored names: the root, and then depth first.
SELECT name, duckdb_type, coalesce(num_children, 0) FROM parquet_schema({{ path | literal }}) ORDER BY column_id
