-- Types a decimal column: warehouses export integers and codes as decimals, with no digit to spare.
-- NULL keeps its type, as the empty table that stands in for a Spark DataFrame must.
{% set digits, scale = size %}
SELECT CASE WHEN count(*) = 0 THEN NULL
    WHEN {{ scale }} > 0 THEN 'DECIMAL({{ [digits, 18] | max }},{{ scale }})'
    WHEN count(sqlslice_long) = 0 THEN 'BIGINT'
    WHEN count(DISTINCT sqlslice_long) > count(DISTINCT sqlslice_long::DOUBLE) THEN 'VARCHAR' END
FROM (
    SELECT CASE WHEN TRY_CAST({{ column | identifier }} AS BIGINT) IS NULL THEN {{ column | identifier }} END AS sqlslice_long
    FROM {{ source.relation }} WHERE {{ column | identifier }} IS NOT NULL{{ " LIMIT 1" if scale or digits <= 18 else "" }}
)
