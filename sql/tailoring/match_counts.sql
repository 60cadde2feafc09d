-- Counts a source's unpaid rows by the quotas that they match. Only the exact count leaves copies out.
{% import "tailoring/_rows.sql" as rows %}
{% if opened.exact %}
SELECT count(DISTINCT sqlslice_id) AS size, {{ rows.flag_names(quotas) }}
FROM (SELECT {{ rows.flags(quotas) }}, {{ rows.keys(opened) }} FROM {{ opened.relation }})
WHERE {{ rows.unpaid(opened.paid) }}
{% else %}
SELECT count(*) AS size, {{ rows.flags(quotas) }}
FROM {{ opened.relation }}
{% if opened.paid %}
WHERE {{ rows.hint(opened) }} NOT IN (SELECT hint FROM {{ opened.paid }})
{% endif %}
{% endif %}
GROUP BY {% for quota in quotas %}{{ loop.index + 1 }}{{ "" if loop.last else ", " }}{% endfor %}
