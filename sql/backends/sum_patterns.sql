-- Sums rows by their pattern, which has a bit for each candidate that holds them, and then by candidate.
{% macro totals(size) %}
    {{ size }} AS size,
{% for summand in summands %}
    sum({{ summand }})::BIGINT AS {{ summand }},
{% endfor %}
    max(max_error) AS max_error
{% endmacro %}
SELECT
    word * 64 + id,
{{ totals("sum(size)::BIGINT") }}
{% if grouped %}
FROM members
{% else %}
FROM (
    SELECT word, pattern,
{{ totals("count(*)") }}
    FROM members
    GROUP BY word, pattern
)
{% endif %}
JOIN candidates ON pattern & bit <> 0
GROUP BY 1
