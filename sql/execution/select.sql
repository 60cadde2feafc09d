-- Reads the rows of a relation that meet a condition.
SELECT {{ columns | default(["*"]) | join(", ") }}
FROM {{ relation }}
{% if condition | default(none) %}
WHERE {{ condition }}
{% endif %}
