-- Takes a stretch of a source's seeded random order. A row's place depends on the row alone.
{% import "tailoring/_rows.sql" as rows %}
SELECT {{ columns | map("identifier") | join(", ") }},
    sqlslice_place, sqlslice_content, sqlslice_id, sqlslice_hint, {{ rows.flag_names(quotas) }}
FROM (
    SELECT *, {{ rows.keys(feed) }}, {{ rows.hint(feed) }} AS sqlslice_hint, {{ rows.flags(quotas) }}
    FROM (
        SELECT *, hash(xor(
            {% if feed.id %}
            if({{ feed.id | identifier }} IS NULL, {{ rows.hint(feed) }}, hash({{ feed.id | identifier }})),
            {% else %}
            {{ rows.hint(feed) }},
            {% endif %}
            {{ salt }}::UBIGINT
        )) AS sqlslice_place
        FROM {{ feed.relation }}
        {% if feed.filterable %}
        WHERE {% for quota in quotas %}{{ rows.matches(quota) }}{{ "" if loop.last else " OR " }}{% endfor %}

        {% endif %}
    )
    WHERE sqlslice_place BETWEEN {{ first }}::UBIGINT AND {{ last }}::UBIGINT
)
WHERE {{ rows.unpaid(feed.paid) }}
