-- Finds the latest time among the stored rows that stay and the rows that arrive.
{% from "changes/_keys.sql" import union %}
SELECT max({{ time }}) FROM (
    SELECT {{ time }} FROM {{ stored }} AS s
{% if leaving %}
    ANTI JOIN {{ union(leaving, key) }} AS l USING ({{ key | join(", ") }})
{% endif %}
{% if arriving %}
    UNION ALL {{ union(arriving, [time]) }}
{% endif %}
) AS times
