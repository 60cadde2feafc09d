-- Reads Parquet files, each with the values of its partition folders.
SELECT *
{% for key, values in partitions.items() %}
    , [{% for value in values %}{{ "NULL" if value is none else value | literal }}, {% endfor %}''][file_index::BIGINT + 1]
        AS {{ key | identifier }}
{% endfor %}
FROM read_parquet(
    [{{ paths | map("literal") | join(", ") }}], hive_partitioning = false, union_by_name = {{ paths | length > 1 }}
)
