-- Reads a PostgreSQL table or query.
SELECT * FROM {{ relation }} AS source
