-- Reads Parquet files, each with the values of its partition folders. Their statistics may leave out NaN.
{% set hidden = "file_index" in columns | map("lower") %}
SELECT
{% for name, type in columns.items() %}
    {# `try` keeps comparisons from being settled by statistics, whose bounds older polars writes as NaN. #}
    {{ "try(" ~ (name | identifier) ~ ") AS " if type in ("FLOAT", "DOUBLE") }}{{ name | identifier }}{{ "," if not loop.last }}
{% endfor %}
{% for key, values in partitions.items() %}
    , [{% for value in values %}{{ "NULL" if value is none else value | literal }}, {% endfor %}''][
    {% if hidden %}list_position([{{ files | map(attribute="path") | map("string") | map("literal") | join(", ") }}], sqlslice_file)
    {% else %}files.file_index::BIGINT + 1{% endif %}] AS {{ key | identifier }}
{% endfor %}
FROM read_parquet(
    [{{ paths | map("literal") | join(", ") }}], hive_partitioning = false, union_by_name = {{ paths | length > 1 }},
    can_have_nan = true{{ ", filename = 'sqlslice_file'" if hidden else "" }}
) AS files
