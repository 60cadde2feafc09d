-- Sums the moments of each slice's rows.
SELECT
{% for condition in conditions %}
    [{% for sql in moments %}coalesce(fsum({{ sql }}) FILTER ({{ condition }}), 0)::DOUBLE{{ ", " if not loop.last }}{% endfor %}]{{ "," if not loop.last }}
{% endfor %}
FROM {{ relation }}
WHERE sqlslice_error IS NOT NULL
