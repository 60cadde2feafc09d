-- Copies rows into a table. Sorting them, by an id or by their place, also fills each row group.
CREATE OR REPLACE {{ "TEMP " if table.startswith("temp.") else "" }}TABLE {{ table }} AS
SELECT * FROM {{ relation }}
{% if sort %}
ORDER BY {{ "row_number() OVER ()" if id is none else id | identifier }}
{% endif %}
