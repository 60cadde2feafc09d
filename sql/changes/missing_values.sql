-- Finds the constants that no stored row has in a column, and says whether a deleted row had them.
{% macro normal(value) %}coalesce(TRY_CAST(({{ value }})::VARCHAR AS DOUBLE)::VARCHAR, ({{ value }})::VARCHAR){% endmacro %}
SELECT constant, {{ normal("constant") }} IN (
    SELECT {{ normal(column) }} FROM (SELECT "row".* FROM {{ schema }}.row_deltas)
)
FROM unnest([{{ constants | map("literal") | join(", ") }}]) AS constants(constant)
ANTI JOIN (SELECT {{ normal(column) }} AS value FROM {{ schema }}.loaded) ON value = {{ normal("constant") }}
