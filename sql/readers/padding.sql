-- Counts the empty rows, footers and repeated headers.
{% from "readers/text_macros.sql" import padding %}
SELECT sort, count(*)
FROM (SELECT {{ padding(source) }} AS sort FROM {{ source.relation }})
WHERE sort IS NOT NULL
GROUP BY sort
ORDER BY sort
