-- Sums the rows in each cell of some cubes, with one GROUP BY per cube.
{% for first_cell, axes, cover in cubes %}
{% if not loop.first %}
UNION ALL
{% endif %}
SELECT {{ first_cell }}{% for column, stride in axes %} + code_{{ column }}::INTEGER * {{ stride }}{% endfor %} AS cell, count(*) AS size
    {%- for summand in summands %}, sum({{ summand }})::BIGINT AS {{ summand }}{% endfor %}

FROM {{ binned }}{% if cover is not none %} WHERE code_{{ cover }} = 1{% endif %}
 GROUP BY {% for column, stride in axes %}code_{{ column }}{{ ", " if not loop.last }}{% endfor %}

{% endfor %}
