-- For each slice, sums the product of a row's deviations from the slice's mean at two runs, over the rows of both.
SELECT
{% for condition in conditions %}
    coalesce(sum(side_0.deviation_{{ loop.index }} * side_1.deviation_{{ loop.index }}), 0){{ "," if not loop.last }}
{% endfor %}
{% for relation, means in sides %}
{{ "FROM" if loop.first else "JOIN" }} (
    SELECT
{% for condition in conditions %}
        CASE WHEN {{ condition }} THEN sqlslice_error - '{{ means[loop.index0] }}'::DOUBLE * sqlslice_mass END AS deviation_{{ loop.index }},
{% endfor %}
        {% for name in key %}{{ name | identifier }} AS key_{{ loop.index }}{{ ", " if not loop.last }}{% endfor %}

    FROM {{ relation }} WHERE ({{ conditions | join(") OR (") }})
) AS side_{{ loop.index0 }}
{% endfor %}
USING ({% for name in key %}key_{{ loop.index }}{{ ", " if not loop.last }}{% endfor %})
