-- Reads the rows of a change that have one of the signs. With `before`, re-scored ones have their old values.
SELECT
{% for name in columns %}
{% if before and name in scores %}
    CASE WHEN sqlslice_sign = 0 THEN sqlslice_old_{{ scores.index(name) + 1 }} ELSE {{ name }} END AS
{% endif %}
    {{ name }}{{ "," if not loop.last }}
{% endfor %}
FROM {{ signed }} AS s WHERE sqlslice_sign IN ({{ signs | join(", ") }})
