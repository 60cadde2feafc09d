-- Deletes the rows that have one of the given ids.
DELETE FROM {{ table }} AS t USING {{ ids }} AS g WHERE t.{{ id | identifier }} = g.{{ id | identifier }}
