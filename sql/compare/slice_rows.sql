-- Reads the stored rows of a slice, the highest error first.
SELECT *{{ ", " ~ error ~ " AS " ~ name if name else "" }}
FROM {{ schema }}.data
WHERE {{ condition }}
ORDER BY {{ error }} DESC
