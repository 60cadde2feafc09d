-- Reads the rows with the highest errors: the error, and the start of each value as text.
SELECT sqlslice_error{% for name in columns %}, left(CAST({{ name | identifier }} AS VARCHAR), {{ length }}){% endfor %}

FROM (
    SELECT *, {{ error }} AS sqlslice_error FROM {{ schema }}.loaded
    WHERE {{ condition }}
    ORDER BY sqlslice_error DESC NULLS LAST LIMIT {{ rows }}
)
ORDER BY sqlslice_error DESC NULLS LAST
