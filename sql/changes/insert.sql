-- Adds rows to the table.
INSERT INTO {{ table }} FROM {{ relation }}
