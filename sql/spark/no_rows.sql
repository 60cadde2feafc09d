-- Gives the columns of rows that are in Spark, and none of the rows.
SELECT {% for name, type in types.items() %}CAST(NULL AS {{ type }}) AS {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %}

LIMIT 0
