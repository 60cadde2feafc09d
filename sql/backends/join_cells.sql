-- Sums a few rows into the cells of many cubes, which a table describes.
SELECT
    c.first_cell{% for place in range(level) %} + b.codes[c.column_{{ place }} + 1] * c.stride_{{ place }}{% endfor %} AS cell,
    count(*) AS size
{% for summand in summands %}
    , sum(b.{{ summand }})::BIGINT AS {{ summand }}
{% endfor %}
FROM binned AS b
CROSS JOIN cubes AS c
{% if covers %}
WHERE b.codes[c.cover + 1] = 1
{% endif %}
GROUP BY cell
