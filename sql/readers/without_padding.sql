-- Reads the rows that are none of these sorts of padding.
{% from "readers/text_macros.sql" import padding %}
SELECT * FROM {{ source.relation }}
WHERE coalesce({{ padding(source) }}, 'data') NOT IN ({{ sorts | map("literal") | join(", ") }})
