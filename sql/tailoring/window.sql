-- Takes a window of a source's seeded random order. A row's place depends on the row alone.
{% import "tailoring/_rows.sql" as rows %}
SELECT {{ columns | map("identifier") | join(", ") }},
    sqlslice_place, sqlslice_content, sqlslice_id, sqlslice_hint, {{ rows.flag_names(quotas) }}
FROM (
    SELECT *, {{ rows.keys(opened) }}, {{ rows.hint(opened) }} AS sqlslice_hint, {{ rows.flags(quotas) }}
    FROM (
        SELECT *, hash(xor(
            {% if opened.id %}
            if({{ opened.id | identifier }} IS NULL, {{ rows.hint(opened) }}, hash({{ opened.id | identifier }})),
            {% else %}
            {{ rows.hint(opened) }},
            {% endif %}
            {{ salt }}::UBIGINT
        )) AS sqlslice_place
        FROM {{ opened.relation }}
        {% if opened.filterable %}
        WHERE {% for quota in quotas %}{{ rows.matches(quota) }}{{ "" if loop.last else " OR " }}{% endfor %}

        {% endif %}
    )
    WHERE sqlslice_place BETWEEN {{ first }}::UBIGINT AND {{ last }}::UBIGINT
)
WHERE {{ rows.unpaid(opened.paid) }}
