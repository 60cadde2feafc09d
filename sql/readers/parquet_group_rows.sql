-- Gives the mean number of rows in the row groups of Parquet files, or 0 if they have only one.
SELECT CASE WHEN sum(num_row_groups) > 1 THEN sum(num_rows) / sum(num_row_groups) ELSE 0 END
FROM parquet_file_metadata([{{ paths | map("literal") | join(", ") }}])
