-- Says whether the total row holds the sum of a column with several values that are not zero.
{% from "readers/text_macros.sql" import padding %}
WITH cells AS (
    SELECT
        ({{ padding(source) }}) IS NOT DISTINCT FROM 'total row' AS is_total,
        unnest(range({{ source.types | length }})) AS number,
        unnest([{% for name in source.types %}{{ name | identifier }}::VARCHAR, {% endfor %}]) AS cell
    FROM {{ source.relation }}
),
sums AS (
    SELECT sum(value) FILTER (is_total) AS stated, sum(value) FILTER (NOT is_total) AS actual
    FROM (SELECT *, TRY_CAST(replace(cell, ',', '.') AS DOUBLE) AS value FROM cells)
    WHERE isfinite(value) AND value <> 0
    GROUP BY number
    HAVING count(*) > 2
)
SELECT coalesce(bool_or(abs(stated - actual) <= 1e-4 * abs(actual)), false) FROM sums
