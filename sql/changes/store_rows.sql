-- Copies rows into a table. Sorting them, by their id or their place, also fills each row group.
CREATE OR REPLACE {{ "TEMP " if table.startswith("temp.") else "" }}TABLE {{ table }} AS
SELECT * FROM {{ relation }}
{% if sort %}
ORDER BY {{ key | join(", ") or "row_number() OVER ()" }}
{% endif %}
