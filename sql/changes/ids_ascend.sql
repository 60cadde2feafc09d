-- Says whether each id is above the one before it. If so, the ids are unique.
SELECT coalesce(bool_and(complete AND coalesce(id > previous, true)), true)
FROM (
    SELECT
        ({{ key | join(", ") }}) AS id, lag(({{ key | join(", ") }})) OVER () AS previous,
        {{ key | join(" IS NOT NULL AND ") }} IS NOT NULL AS complete
    FROM {{ relation }}
)
