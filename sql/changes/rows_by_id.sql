-- Reads the stored rows that have one of the given ids.
SELECT t.* FROM {{ table }} AS t SEMI JOIN {{ ids }} AS g ON t.{{ id | identifier }} = g.{{ id | identifier }}
