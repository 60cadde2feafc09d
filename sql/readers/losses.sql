-- Counts, for each conversion, the values that it would change, and gives the first of them.
{% from "readers/conversion_macros.sql" import is_lost %}
SELECT {% for conversion in conversions %}
    {% set lost = "CASE WHEN " ~ is_lost(conversion) ~ " THEN " ~ conversion.column | identifier ~ " END" %}
    (count({{ lost }}), any_value({{ lost }})::VARCHAR),
{% endfor %}FROM {{ source.relation }}
