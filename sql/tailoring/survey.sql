-- Counts a source's unpaid rows by the quotas that they match. Only the exact count leaves copies out.
{% import "tailoring/_rows.sql" as rows %}
{% if feed.exact %}
SELECT count(DISTINCT sqlslice_id) AS size, {{ rows.flag_names(quotas) }}
FROM (SELECT {{ rows.flags(quotas) }}, {{ rows.keys(feed) }} FROM {{ feed.relation }})
WHERE {{ rows.unpaid(feed.paid) }}
{% else %}
SELECT count(*) AS size, {{ rows.flags(quotas) }}
FROM {{ feed.relation }}
{% if feed.paid %}
WHERE {{ rows.hint(feed) }} NOT IN (SELECT hint FROM {{ feed.paid }})
{% endif %}
{% endif %}
GROUP BY {% for quota in quotas %}{{ loop.index + 1 }}{{ "" if loop.last else ", " }}{% endfor %}
