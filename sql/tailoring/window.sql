-- Takes a stretch of a source's seeded random order. A row's place depends on the row alone.
{% import "tailoring/_rows.sql" as rows %}
{% set content_hash %}hash({{ feed.identity | sort | map("identifier") | join(", ") }}){% endset %}
SELECT {{ columns | map("identifier") | join(", ") }},
    sqlslice_place, sqlslice_content, sqlslice_id, {{ rows.flag_names(quotas) }}
FROM (
    SELECT *, {{ rows.keys(feed) }}, {{ rows.flags(quotas) }}
    FROM (
        SELECT *, hash(xor(
            {% if feed.id %}
            if({{ feed.id | identifier }} IS NULL, {{ content_hash }}, hash({{ feed.id | identifier }})),
            {% else %}
            {{ content_hash }},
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
