-- Reads the rows that are data.
{% from "readers/text_macros.sql" import padding %}
SELECT * FROM {{ source.relation }} WHERE ({{ padding(source) }}) IS NULL
