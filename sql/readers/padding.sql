-- Counts the rows of data and of each sort of padding, with where the data ends and each sort begins.
{% from "readers/text_macros.sql" import padding %}
SELECT sort, count(*), arg_min(label, position), if(sort = 'data', max(position), min(position))
FROM (
    SELECT
        coalesce({{ padding(source) }}, 'data') AS sort,
        {{ source.types | first | identifier }}::VARCHAR AS label,
        row_number() OVER () AS position
    FROM {{ source.relation }}
)
GROUP BY sort
ORDER BY 1
