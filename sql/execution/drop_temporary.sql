-- Frees a temporary table.
DROP TABLE IF EXISTS temp.main.{{ name }}
