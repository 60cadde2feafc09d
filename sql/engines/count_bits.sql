-- Counts each candidate's rows block by block, and weighs them by their block's errors.
SELECT
    id,
    sum(members)::BIGINT AS size
{% for weight in weights %}
    , sum(members * {{ weight }})::BIGINT AS {{ weight }}
{% endfor %}
FROM (
    SELECT
        c.id, {{ weights | join(", ") }},
        (   -- floats add without an overflow check, and hold these counts exactly
{% for word in range(words) %}
            {{ "+" if word else " " }} bit_count({% for place in range(level) %}{{ " & " if place }}b{{ place }}.word_{{ word }}{% endfor %})::FLOAT
{% endfor %}
        )::BIGINT AS members
    FROM anchors AS b0
    JOIN candidates AS c ON b0.condition = c.condition_0
{% for place in range(1, level) %}
    JOIN blocks AS b{{ place }} ON b0.first_key + c.condition_{{ place }} = b{{ place }}.key
{% endfor %}
)
GROUP BY id
