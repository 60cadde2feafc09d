-- Counts each candidate's rows block by block, and weighs them by their block's errors.
{% macro shared_bits(word, conditions) %}
b0.word_{{ word }}{% for place in range(1, conditions) %} & b{{ place }}.word_{{ word }}{% endfor %}
{% endmacro %}
{% macro join_blocks(table, conditions) %}
JOIN {{ table }} AS c ON b0.condition = c.condition_0
{% for place in range(1, conditions) %}
    JOIN blocks AS b{{ place }} ON b0.first_key + c.condition_{{ place }} = b{{ place }}.key
{% endfor %}
{% endmacro %}
SELECT
    id,
    sum(members)::BIGINT AS size
{% for weight in weights %}
    , sum(members * {{ weight }})::BIGINT AS {{ weight }}
{% endfor %}
FROM (
    SELECT
        c.id{% for weight in weights %}, {{ weight }}{% endfor %},
        (   -- floats add without an overflow check, and hold these counts exactly
{% for word in range(words) %}
            {{ "+" if word else " " }} bit_count({{ shared_bits(word, level) }})::FLOAT
{% endfor %}
        )::BIGINT AS members
{% if prefix_level %}
    FROM (  -- candidates with the same first conditions share this work
        SELECT
            c.id AS condition, b0.first_key{% for weight in weights %}, {{ weight }}{% endfor %}

{% for word in range(words) %}
            , {{ shared_bits(word, prefix_level) }} AS word_{{ word }}
{% endfor %}
        FROM anchors AS b0
        {{ join_blocks("prefixes", prefix_level) | indent(4) }}
    ) AS b0
{% else %}
    FROM anchors AS b0
{% endif %}
    {{ join_blocks("candidates", level) }}
)
GROUP BY id
