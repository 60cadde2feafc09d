-- Counts a source's rows by the quotas that they match; if exact, without copies and rows already paid for.
{% import "tailoring/_rows.sql" as rows %}
SELECT {{ "count(DISTINCT sqlslice_id)" if exact else "count(*)" }} AS size, {{ rows.flag_names(quotas) }}
FROM (
    SELECT {{ rows.flags(quotas) }}{% if exact %}, {{ rows.keys(feed) }}{% endif %}

    FROM {{ feed.relation }}
)
WHERE {{ rows.unpaid(feed.paid if exact else none) }}
GROUP BY ALL
