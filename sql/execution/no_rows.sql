-- Gives columns of these types, and no rows.
SELECT {% for name, type in types.items() %}CAST(NULL AS {{ type }}) AS {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %}

LIMIT 0
