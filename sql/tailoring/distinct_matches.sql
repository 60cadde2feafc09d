-- Counts the unpaid rows that match each quota, once even if several sources hold them.
{% import "tailoring/_rows.sql" as rows %}
SELECT {% for quota in quotas %}count(*) FILTER (sqlslice_match_{{ loop.index }}), {% endfor %}

FROM (
    {% for opened in open_sources %}
    {{ "" if loop.first else "UNION" }}
    SELECT sqlslice_content, {{ rows.flag_names(quotas) }}
    FROM (SELECT {{ rows.flags(quotas) }}, {{ rows.keys(opened) }} FROM {{ opened.relation }})
    WHERE {{ rows.unpaid(opened.paid) }}
    {% endfor %}
)
