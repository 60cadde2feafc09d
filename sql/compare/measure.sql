-- Counts the rows of each slice, and averages their errors.
SELECT
{% for condition in conditions %}
    count(CASE WHEN {{ condition }} THEN 1 END), favg(CASE WHEN {{ condition }} THEN sqlslice_error END){{ "," if not loop.last }}
{% endfor %}
FROM {{ relation }}
WHERE sqlslice_error IS NOT NULL
