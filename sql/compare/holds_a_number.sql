-- Tells whether any text in a column spells a number.
SELECT count(TRY_CAST({{ column | identifier }} AS DOUBLE)) > 0 FROM {{ relation }}
