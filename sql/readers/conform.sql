-- Renames and converts columns.
{% from "readers/conversion_macros.sql" import converted %}
SELECT
{% for conversion in conversions %}
    {{ converted(conversion) }} AS {{ conversion.name | identifier }}{{ "," if not loop.last else "" }}
{% endfor %}
FROM {{ relation }}
