-- Gives rows their error, which is NULL for a row that does not count.
SELECT
{% for name in columns %}
    {{ name | identifier }},
{% endfor %}
    CASE WHEN {{ condition or "true" }} THEN {{ error }} END AS sqlslice_error
FROM {{ relation }}
