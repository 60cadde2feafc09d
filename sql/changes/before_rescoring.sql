-- Gives re-scored rows their earlier values back.
SELECT t.* REPLACE ({% for name in columns %}r.old_{{ loop.index }} AS {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %})
FROM {{ rows }} AS t JOIN {{ rescored }} AS r ON t.{{ id | identifier }} = r.id
