-- Counts, for each conversion, the values that it would change.
{% from "readers/conversion_macros.sql" import is_lost %}
SELECT
{% for conversion in conversions %}
    count(CASE WHEN {{ is_lost(conversion) }} THEN 1 END){{ "," if not loop.last else "" }}
{% endfor %}
FROM {{ relation }}
