-- Finds the rows whose error columns change, with the values and errors before and after.
SELECT
    {{ id | identifier }} AS id, {{ counted_error }} AS error, sqlslice_previous AS previous_error
{% for name in columns %}
    , {{ name | identifier }} AS new_{{ loop.index }}, sqlslice_old_{{ loop.index }} AS old_{{ loop.index }}
{% endfor %}
FROM (
    SELECT t.* REPLACE ({% for name in columns %}g.{{ name | identifier }} AS {{ name | identifier }}{{ ", " if not loop.last }}{% endfor %})
{% for name in columns %}
        , t.{{ name | identifier }} AS sqlslice_old_{{ loop.index }}
{% endfor %}
    FROM (SELECT *, {{ counted_error }} AS sqlslice_previous FROM {{ table }}) AS t
    JOIN {{ relation }} AS g ON t.{{ id | identifier }} = g.{{ id | identifier }}
    WHERE {% for name in columns %}(t.{{ name | identifier }} IS DISTINCT FROM g.{{ name | identifier }}){{ " OR " if not loop.last }}{% endfor %}

)
